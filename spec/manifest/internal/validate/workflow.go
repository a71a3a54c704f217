package validate

import (
	"slices"

	"github.com/weirflow/weir/spec"
)

// workflow is the state that all checks of one spec share.
type workflow struct {
	*source
	library *Library
	// isStored is set for a stored template or the operator's defaults, which may leave values to the workflows that use them.
	isStored bool
	// local is where template names are looked up: the spec itself, or that of its workflowTemplateRef. It is nil if that is unknown.
	local *source
	// merged is the spec merged over that of its workflowTemplateRef, and over the operator's defaults.
	merged   *spec.WorkflowSpec
	defaults *defaultsMerger // has the templateDefaults of merged
	globals  *variables
}

// checkSpec checks a whole spec: it merges in what the spec inherits, and then checks its own fields and each template.
func checkSpec(src *source, library *Library, stored bool) {
	s, at := src.spec, src.at
	if !at.Exists() {
		at.Errorf("spec is required")
		return
	}
	w := &workflow{source: src, library: library, isStored: stored, local: src, merged: s, defaults: src.defaults}
	if s.WorkflowTemplateRef != nil {
		w.resolveTemplateRef(s.WorkflowTemplateRef, at.Field("workflowTemplateRef"))
	}
	w.merged = w.merged.Over(library.Defaults)
	if w.merged != s {
		w.defaults = newDefaultsMerger(w.merged, at)
	}
	if w.merged != s && w.local != nil {
		w.local = w.local.withDefaults(w.defaults)
		if s.WorkflowTemplateRef == nil {
			w.templates = w.local.templates
		}
	}
	w.globals = w.workflowVariables()

	top := scope{workflow: w}
	w.checkOwnArguments()
	w.checkEntrypoint()
	top.checkHooks(s.OnExit, s.Hooks, at)
	w.checkSpecSettings()
	w.checkSpecTags()

	unique := newNameSet("template", stepForm)
	for _, t := range w.templates {
		unique.add(t.Name, t.at)
		w.checkTemplate(t, nil)
	}
	if s.TemplateDefaults != nil {
		defaults := scope{workflow: w, anywhere: true}
		defaults.checkTemplateSettings(s.TemplateDefaults, at.Field("templateDefaults"))
	}
}

// resolveTemplateRef finds the spec that workflowTemplateRef names, and sets w.local and w.merged from it.
func (w *workflow) resolveTemplateRef(ref *spec.WorkflowTemplateRef, at position) {
	require(at, "workflowTemplateRef", "name", ref.Name)
	if len(w.templates) > 0 {
		w.at.Field("templates").Errorf("a spec with workflowTemplateRef may not have templates of its own")
		return
	}
	w.local = w.library.find(ref.Name, ref.ClusterScope, w.namespace, at)
	if w.local == nil {
		return
	}
	borrowed := w.local.spec.Arguments
	for _, p := range borrowed.Parameters {
		if !hasSource(p) && !w.isStored && spec.FindParameter(w.spec.Arguments.Parameters, p.Name) == nil {
			at.Errorf("%q leaves the parameter %q without a value: set it in arguments", ref.Name, p.Name)
		}
	}
	w.checkOverrides(ref.Name, borrowed.Parameters)
	w.merged = w.spec.Over(w.local.spec)
}

// checkOverrides warns of arguments that do not match what the borrowed spec declares. Argo accepts them.
func (w *workflow) checkOverrides(borrowedName string, declared []spec.Parameter) {
	var unset []string
	for _, p := range declared {
		if spec.FindParameter(w.spec.Arguments.Parameters, p.Name) == nil {
			unset = append(unset, p.Name)
		}
	}
	for i, p := range w.spec.Arguments.Parameters {
		at := w.at.Field("arguments").Field("parameters").Index(i)
		switch original := spec.FindParameter(declared, p.Name); {
		case original == nil:
			if hint := at.Suggest(p.Name, slices.Values(unset)); hint != "" {
				at.Warnf("%q declares no parameter %q%s", borrowedName, p.Name, hint)
			}
		case p.Value != nil && len(p.Enum) == 0 && len(original.Enum) > 0 && !inEnum(*p.Value, original.Enum):
			at.Warnf("the value %q of %q is not in the enum %q of %q", *p.Value, p.Name, original.Enum, borrowedName)
		}
	}
}

func (w *workflow) checkEntrypoint() {
	name, at := w.merged.Entrypoint, w.at.Field("entrypoint")
	if name == "" && w.local != nil && !w.isStored {
		at.Errorf("spec.entrypoint is required")
	}
	w.checkSuppliedByWorkflow(w.local.find(name, at), at)
}

// checkSuppliedByWorkflow checks a call that receives the workflow's own arguments.
func (w *workflow) checkSuppliedByWorkflow(callee *template, at position) {
	if !w.isStored && !w.at.Field("arguments").Damaged() {
		checkInputsSupplied(callee, &w.merged.Arguments, "spec.arguments", at)
	}
}

func (w *workflow) checkSpecSettings() {
	s, at := w.spec, w.at
	anywhere := scope{workflow: w, anywhere: true}
	anywhere.checkRetryStrategy(s.RetryStrategy, at.Field("retryStrategy"))
	checkAtLeast(at, "parallelism", s.Parallelism, 1)
	checkAtLeast(at, "activeDeadlineSeconds", s.ActiveDeadlineSeconds, 0)
	checkOneOf(at.Field("shutdown"), "shutdown", s.Shutdown, spec.ShutdownStop, spec.ShutdownTerminate)
	checkFailFastStrategy(s.FailFastStrategy, at.Field("failFastStrategy"))
	checkSynchronization(s.Synchronization, at.Field("synchronization"))
	checkLockCount(s.Synchronization, at.Field("synchronization"))
	checkMetrics(s.Metrics, at.Field("metrics"))
	checkPodSettings(&s.PodSettings, at)
	checkWeirAnnotations(s.PodMetadata.Annotations, at.Field("podMetadata").Field("annotations"))
	if ttl := s.TTLStrategy; ttl != nil {
		at := at.Field("ttlStrategy")
		checkAtLeast(at, "secondsAfterCompletion", ttl.SecondsAfterCompletion, 0)
		checkAtLeast(at, "secondsAfterSuccess", ttl.SecondsAfterSuccess, 0)
		checkAtLeast(at, "secondsAfterFailure", ttl.SecondsAfterFailure, 0)
	}
	if gc := s.PodGC; gc != nil {
		checkOneOf(at.Field("podGC").Field("strategy"), "podGC.strategy", gc.Strategy,
			"OnPodCompletion", "OnPodSuccess", "OnWorkflowCompletion", "OnWorkflowSuccess")
		checkDuration(at.Field("podGC"), "deleteDelayDuration", gc.DeleteDelayDuration, spec.ParseDuration)
	}
	checkClaimTemplates(s.VolumeClaimTemplates, at.Field("volumeClaimTemplates"))
	for i, secret := range s.ImagePullSecrets {
		require(at.Field("imagePullSecrets").Index(i), "an image pull secret", "name", secret.Name)
	}
	if gc := s.VolumeClaimGC; gc != nil {
		checkOneOf(at.Field("volumeClaimGC").Field("strategy"), "volumeClaimGC.strategy", gc.Strategy,
			"OnWorkflowCompletion", "OnWorkflowSuccess")
	}
	if s.ArtifactGC != nil {
		checkArtifactGC(&s.ArtifactGC.ArtifactGC, at.Field("artifactGC"))
	}
	if s.WorkflowMetadata != nil {
		w.checkWorkflowMetadata(s.WorkflowMetadata, at.Field("workflowMetadata"))
	}
}

func (w *workflow) checkWorkflowMetadata(m *spec.WorkflowMetadata, at position) {
	checkLabels(m.Labels, at.Field("labels"))
	checkWeirAnnotations(m.Annotations, at.Field("annotations"))
	for key, from := range at.Field("labelsFrom").Members {
		from.Key().Check(unlessTagged(key, spec.ValidLabelKey))
		require(from, "a computed label", "expression", m.LabelsFrom[key].Expression)
		scope{workflow: w}.checkExpression(from.Field("expression"))
	}
}

// checkSpecTags checks the tags outside templates and hooks.
func (w *workflow) checkSpecTags() {
	top, anywhere := scope{workflow: w}, scope{workflow: w, anywhere: true}
	for key, at := range w.at.Members {
		switch key {
		case "templates", "hooks", "metrics": // the first two have scopes of their own, and metrics are ignored
		case "arguments":
			// An override has replaced what the file says, so the values are taken from the spec.
			for i, p := range w.spec.Arguments.Parameters {
				if entry := at.Field("parameters").Index(i); p.Value != nil {
					anywhere.checkText(string(*p.Value), entry.Field("value"))
				} else {
					anywhere.checkTags(entry)
				}
			}
			anywhere.checkTags(at.Field("artifacts"))
		case "workflowMetadata", "synchronization":
			top.checkTags(at)
		default:
			anywhere.checkTags(at)
		}
	}
}

// checkHooks checks the hooks of a workflow, a step or a task. owner is its position.
func (s scope) checkHooks(onExit string, hooks map[string]spec.Hook, owner position) {
	if onExit != "" {
		at := owner.Field("onExit")
		s.checkSuppliedByWorkflow(s.local.find(onExit, at), at)
	}
	for name, at := range owner.Field("hooks").Members {
		hook := hooks[name]
		checkExactlyOne(at, "the hook "+name, "template", "templateRef")
		if name != spec.ExitHook {
			require(at, "a hook other than exit", "expression", hook.Expression)
		} else if onExit != "" {
			at.Warnf("the exit hook is ignored: onExit takes its place")
		}
		s.checkExpression(at.Field("expression"))
		s.checkCallTags(at)

		callee := s.findCallee(hook.Template, hook.TemplateRef, at)
		if name == spec.ExitHook && len(hook.Arguments.Parameters)+len(hook.Arguments.Artifacts) == 0 && !at.Damaged() {
			s.checkSuppliedByWorkflow(callee, at)
		} else {
			s.checkPassedArguments(callee, &hook.Arguments, at)
		}
	}
}
