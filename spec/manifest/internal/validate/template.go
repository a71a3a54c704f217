package validate

import (
	"strconv"

	"github.com/weirflow/weir/spec"
)

// checkTemplate validates a template. caller is the scope of the call that holds it, if it is inline.
func (w *workflow) checkTemplate(t *template, caller *scope) {
	s := scope{workflow: w, template: t, caller: caller, inputs: inputVariables(t)}
	checkOneBody(t)
	checkApplicableFields(t)
	s.checkTemplateSettings(t.Template, t.at)
	checkLockCount(t.effective.Synchronization, t.at.Field("synchronization"))
	checkInputs(t)

	// A group's outputs see all its steps.
	last := s
	switch t.body {
	case spec.BodySteps:
		last = s.checkSteps(t.Steps, t.at.Field("steps"))
	case spec.BodyDAG:
		last = s.checkDAG(t.DAG, t.at.Field("dag"))
	default:
		s.checkLeaf(t)
	}
	last.checkOutputs(t)

	for key, at := range t.at.Members {
		switch key {
		case "steps", "dag", "metrics": // the first two are checked call by call, and metrics are ignored
		case "inputs":
			s.deferring().checkTags(at)
		case "outputs":
			last.checkTags(at)
		default:
			s.checkTags(at)
		}
	}
	if t.body.IsGroup() {
		last.calls.checkGraph()
	}
}

// title is what messages call the template.
func (t *template) title() string {
	if t.Name == "" {
		return "the inline template"
	}
	return "the template " + strconv.Quote(t.Name)
}

func checkOneBody(t *template) {
	set := t.Bodies()
	if len(set) == 0 && !t.at.Field("steps").Damaged() {
		t.at.Field("container").Errorf("%s has no body: give it container, script, steps, dag, suspend, containerSet or http", t.title())
	}
	if len(set) > 1 {
		t.at.Field(string(set[1])).Key().Errorf("%s has both %s and %s, but may have only one body", t.title(), set[0], set[1])
	}
}

// checkApplicableFields reports the fields that mean nothing for the template's kind of body.
func checkApplicableFields(t *template) {
	if t.body == "" {
		return
	}
	forbid := func(fields ...string) {
		for _, field := range writtenFields(t.at, fields...) {
			t.at.Field(field).Key().Errorf("%s does not apply to a %s template", field, t.body)
		}
	}
	switch {
	case t.body.IsGroup():
		forbid("activeDeadlineSeconds", "timeout", "pendingTimeout")
		if t.PodSpecPatch != "" {
			t.at.Field("podSpecPatch").Key().Warnf("podSpecPatch has no effect on a %s template", t.body)
		}
	case t.body == spec.BodySuspend:
		forbid("parallelism", "failFastStrategy", "timeout", "pendingTimeout")
	default:
		forbid("parallelism", "failFastStrategy")
	}
	if !t.body.IsGroup() && t.FailFast != nil && *t.FailFast {
		t.at.Field("failFast").Key().Warnf("failFast has no effect on a %s template", t.body)
	}
	for _, field := range writtenFields(t.at, "daemon", "initContainers", "sidecars") {
		if at := t.at.Field(field); !t.body.IsPod() && at.Text() != "false" {
			at.Key().Warnf("%s has no effect on a %s template", field, t.body)
		}
	}
	for _, annotations := range []position{t.at.Field("annotations"), t.at.Field("metadata").Field("annotations")} {
		if at := annotations.Field(spec.AnnotationFailFastStrategy); at.Exists() && !t.body.IsGroup() {
			at.Key().Warnf("%s has no effect on a %s template", spec.AnnotationFailFastStrategy, t.body)
		}
		if at := annotations.Field(spec.AnnotationLease); at.Exists() && !t.body.IsPod() {
			at.Key().Warnf("%s has no effect on a %s template: put it on those that run tasks, or on the workflow", spec.AnnotationLease, t.body)
		}
	}
}

// checkTemplateSettings checks the fields that a template and templateDefaults have in common.
func (s scope) checkTemplateSettings(t *spec.Template, at position) {
	s.checkRetryStrategy(t.RetryStrategy, at.Field("retryStrategy"))
	checkDuration(at, "timeout", t.Timeout, spec.ParseUnitDuration)
	checkDuration(at, "pendingTimeout", t.PendingTimeout, spec.ParseDuration)
	checkInteger(at, "activeDeadlineSeconds", t.ActiveDeadlineSeconds, 1)
	checkAtLeast(at, "parallelism", t.Parallelism, 1)
	checkFailFastStrategy(t.FailFastStrategy, at.Field("failFastStrategy"))
	checkSynchronization(t.Synchronization, at.Field("synchronization"))
	checkMemoize(t.Memoize, at.Field("memoize"))
	checkMetrics(t.Metrics, at.Field("metrics"))
	checkPodSettings(&t.PodSettings, at)
	checkContainers(t, at)
	// A container's command or image may come from templateDefaults.
	complete := *t
	if s.template != nil {
		complete.InitContainers = spec.OwnEntries(s.template.effective.InitContainers, t.InitContainers)
		complete.Sidecars = spec.OwnEntries(s.template.effective.Sidecars, t.Sidecars)
	}
	for c, at := range otherContainers(&complete, at) {
		checkRunnable(c, at)
	}
	if t.ArchiveLocation != nil {
		checkLocation(t.ArchiveLocation, "archiveLocation", at.Field("archiveLocation"))
		checkWritable(at.Field("archiveLocation"))
	}
	checkWeirAnnotations(t.Annotations, at.Field("annotations"))
	checkWeirAnnotations(t.Metadata.Annotations, at.Field("metadata").Field("annotations"))
	if name, ok := t.Annotations[spec.AnnotationDisplayName]; ok {
		at.Field("annotations").Field(spec.AnnotationDisplayName).Check(unlessTagged(name, spec.ValidDisplayName))
	}
	if t.Suspend != nil {
		checkDuration(at.Field("suspend"), "duration", t.Suspend.Duration, spec.ParseDuration)
	}
}

func (s scope) checkRetryStrategy(r *spec.RetryStrategy, at position) {
	if r == nil {
		return
	}
	checkInteger(at, "limit", r.Limit, 0)
	checkOneOf(at.Field("retryPolicy"), "retryPolicy", r.RetryPolicy,
		spec.RetryAlways, spec.RetryOnFailure, spec.RetryOnError, spec.RetryOnTransientError)
	s.checkExpression(at.Field("expression"))
	if b := r.Backoff; b != nil {
		at := at.Field("backoff")
		complete := b
		if s.template != nil {
			complete = s.template.effective.RetryStrategy.Backoff
		}
		require(at, "backoff", "duration", complete.Duration)
		checkDuration(at, "duration", b.Duration, spec.ParseDuration)
		checkDuration(at, "cap", b.Cap, spec.ParseDuration)
		checkDuration(at, "maxDuration", b.MaxDuration, spec.ParseDuration)
		checkInteger(at, "factor", b.Factor, 0)
	}
}

// checkLeaf checks that a body which calls no templates has all it needs, counting templateDefaults.
func (s scope) checkLeaf(t *template) {
	e, at := t.effective, t.at.Field(string(t.body))
	for c, at := range otherContainers(t.Template, t.at) {
		s.checkMountedVolumes(t, c.VolumeMounts, at)
	}
	if t.body.IsPod() {
		checkPatch(t.PodSpecPatch, t.at.Field("podSpecPatch"), t.checkPatchTargets)
	}
	switch t.body {
	case spec.BodyContainer, spec.BodyScript:
		checkRunnable(e.Main(), at)
		checkDistinctPaths(t, t.Main().VolumeMounts, at)
		s.checkMountedVolumes(t, t.Main().VolumeMounts, at)
	case spec.BodyContainerSet:
		checkContainerSet(t, at)
		s.checkMountedVolumes(t, t.ContainerSet.VolumeMounts, at)
	case spec.BodyHTTP:
		s.checkHTTP(t, at)
	case spec.BodyData:
		if e.Data.Source.ArtifactPaths == nil {
			at.Field("source").Field("artifactPaths").Errorf("data needs source.artifactPaths")
		}
		for stage := range at.Field("transformation").Entries {
			s.checkExpression(stage.Field("expression"), "data")
		}
	default:
	}
}
