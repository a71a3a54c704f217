package validate

import (
	"slices"

	"github.com/weirflow/weir/spec"
)

// workflow is what the checks of one spec share.
type workflow struct {
	*source
	library *Library
	// stored is set for a template of workflows, which leaves some values to those who use it.
	stored bool
	// local is where plain template names lead: to the spec itself, or to the one it borrows.
	local *source
	// merged includes a borrowed spec and the operator's defaults.
	merged   *spec.WorkflowSpec
	defaults *merger // of merged
	globals  *variables
}

func checkSpec(src *source, library *Library, stored bool) {
	s, at := src.spec, src.at
	if !at.Exists() {
		at.Errorf("spec is required")
		return
	}
	w := &workflow{source: src, library: library, stored: stored, local: src, merged: s, defaults: src.defaults}
	if s.WorkflowTemplateRef != nil {
		w.borrow(s.WorkflowTemplateRef, at.Field("workflowTemplateRef"))
	}
	w.merged = w.merged.Over(library.Defaults)
	if w.merged != s {
		w.defaults = newMerger(w.merged, at)
	}
	if w.merged != s && w.local != nil {
		w.local = w.local.within(w.defaults)
		if s.WorkflowTemplateRef == nil {
			w.templates = w.local.templates
		}
	}
	w.globals = w.workflowVariables()

	top := scope{workflow: w}
	w.arguments()
	w.entrypoint()
	top.hooks(s.OnExit, s.Hooks, at)
	w.settings()
	w.tags()

	unique := newNames("template", stepForm)
	for _, t := range w.templates {
		unique.add(t.Name, t.at)
		w.check(t, nil)
	}
	if s.TemplateDefaults != nil {
		defaults := scope{workflow: w, anywhere: true}
		defaults.settings(s.TemplateDefaults, at.Field("templateDefaults"))
	}
}

func (w *workflow) borrow(ref *spec.WorkflowTemplateRef, at place) {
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
		if !hasSource(p) && !w.stored && spec.FindParameter(w.spec.Arguments.Parameters, p.Name) == nil {
			at.Errorf("%q leaves the parameter %q without a value: set it in arguments", ref.Name, p.Name)
		}
	}
	w.overrides(ref.Name, borrowed.Parameters)
	w.merged = w.spec.Over(w.local.spec)
}

// overrides points out the arguments that seem not to be what the borrowed spec expects. Argo accepts them.
func (w *workflow) overrides(borrowedName string, declared []spec.Parameter) {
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

func (w *workflow) entrypoint() {
	name, at := w.merged.Entrypoint, w.at.Field("entrypoint")
	if name == "" && w.local != nil && !w.stored {
		at.Errorf("spec.entrypoint is required")
	}
	w.suppliedByWorkflow(w.local.find(name, at), at)
}

// suppliedByWorkflow checks a call that receives the workflow's own arguments.
func (w *workflow) suppliedByWorkflow(callee *template, at place) {
	if !w.stored && !w.at.Field("arguments").Damaged() {
		supplied(callee, &w.merged.Arguments, "spec.arguments", at)
	}
}

func (w *workflow) settings() {
	s, at := w.spec, w.at
	anywhere := scope{workflow: w, anywhere: true}
	anywhere.retryStrategy(s.RetryStrategy, at.Field("retryStrategy"))
	atLeast(at, "parallelism", s.Parallelism, 1)
	atLeast(at, "activeDeadlineSeconds", s.ActiveDeadlineSeconds, 0)
	oneOf(at.Field("shutdown"), "shutdown", s.Shutdown, spec.ShutdownStop, spec.ShutdownTerminate)
	failFastStrategy(s.FailFastStrategy, at.Field("failFastStrategy"))
	synchronization(s.Synchronization, at.Field("synchronization"))
	lockCount(s.Synchronization, at.Field("synchronization"))
	metrics(s.Metrics, at.Field("metrics"))
	podSettings(&s.PodSettings, at)
	weirAnnotations(s.PodMetadata.Annotations, at.Field("podMetadata").Field("annotations"))
	if ttl := s.TTLStrategy; ttl != nil {
		at := at.Field("ttlStrategy")
		atLeast(at, "secondsAfterCompletion", ttl.SecondsAfterCompletion, 0)
		atLeast(at, "secondsAfterSuccess", ttl.SecondsAfterSuccess, 0)
		atLeast(at, "secondsAfterFailure", ttl.SecondsAfterFailure, 0)
	}
	if gc := s.PodGC; gc != nil {
		oneOf(at.Field("podGC").Field("strategy"), "podGC.strategy", gc.Strategy,
			"OnPodCompletion", "OnPodSuccess", "OnWorkflowCompletion", "OnWorkflowSuccess")
		duration(at.Field("podGC"), "deleteDelayDuration", gc.DeleteDelayDuration, spec.ParseDuration)
	}
	claimTemplates(s.VolumeClaimTemplates, at.Field("volumeClaimTemplates"))
	for i, secret := range s.ImagePullSecrets {
		require(at.Field("imagePullSecrets").Index(i), "an image pull secret", "name", secret.Name)
	}
	if gc := s.VolumeClaimGC; gc != nil {
		oneOf(at.Field("volumeClaimGC").Field("strategy"), "volumeClaimGC.strategy", gc.Strategy,
			"OnWorkflowCompletion", "OnWorkflowSuccess")
	}
	if s.ArtifactGC != nil {
		artifactGC(&s.ArtifactGC.ArtifactGC, at.Field("artifactGC"))
	}
	if s.WorkflowMetadata != nil {
		w.workflowMetadata(s.WorkflowMetadata, at.Field("workflowMetadata"))
	}
}

func (w *workflow) workflowMetadata(m *spec.WorkflowMetadata, at place) {
	labels(m.Labels, at.Field("labels"))
	weirAnnotations(m.Annotations, at.Field("annotations"))
	for key, from := range at.Field("labelsFrom").Members {
		from.Key().Check(unlessTagged(key, spec.ValidLabelKey))
		require(from, "a computed label", "expression", m.LabelsFrom[key].Expression)
		scope{workflow: w}.expression(from.Field("expression"))
	}
}

// tags checks the tags outside templates and hooks.
func (w *workflow) tags() {
	top, anywhere := scope{workflow: w}, scope{workflow: w, anywhere: true}
	for key, at := range w.at.Members {
		switch key {
		case "templates", "hooks", "metrics": // the first two have scopes of their own, and metrics are ignored
		case "arguments":
			// An override has replaced what the file says, so the values are taken from the spec.
			for i, p := range w.spec.Arguments.Parameters {
				if entry := at.Field("parameters").Index(i); p.Value != nil {
					anywhere.text(string(*p.Value), entry.Field("value"))
				} else {
					anywhere.tags(entry)
				}
			}
			anywhere.tags(at.Field("artifacts"))
		case "workflowMetadata", "synchronization":
			top.tags(at)
		default:
			anywhere.tags(at)
		}
	}
}

// hooks checks the hooks of a workflow, a step or a task, which is written at owner.
func (s scope) hooks(onExit string, hooks map[string]spec.Hook, owner place) {
	if onExit != "" {
		at := owner.Field("onExit")
		s.suppliedByWorkflow(s.local.find(onExit, at), at)
	}
	for name, at := range owner.Field("hooks").Members {
		hook := hooks[name]
		exactlyOne(at, "the hook "+name, "template", "templateRef")
		if name != spec.ExitHook {
			require(at, "a hook other than exit", "expression", hook.Expression)
		} else if onExit != "" {
			at.Warnf("the exit hook is ignored: onExit takes its place")
		}
		s.expression(at.Field("expression"))
		s.tagsOfCall(at)

		callee := s.callee(hook.Template, hook.TemplateRef, at)
		if name == spec.ExitHook && len(hook.Arguments.Parameters)+len(hook.Arguments.Artifacts) == 0 && !at.Damaged() {
			s.suppliedByWorkflow(callee, at)
		} else {
			s.passing(callee, &hook.Arguments, at)
		}
	}
}
