package validate

import (
	"strconv"

	"github.com/weirflow/weir/spec"
)

// check validates a template. caller is the scope of the call that holds it, if it is inline.
func (w *workflow) check(t *template, caller *scope) {
	s := scope{workflow: w, template: t, caller: caller, inputs: inputVariables(t)}
	bodies(t)
	applicable(t)
	s.settings(t.Template, t.at)
	lockCount(t.effective.Synchronization, t.at.Field("synchronization"))
	inputs(t)

	// A group's outputs see all its steps.
	last := s
	switch t.body {
	case spec.BodySteps:
		last = s.steps(t.Steps, t.at.Field("steps"))
	case spec.BodyDAG:
		last = s.dag(t.DAG, t.at.Field("dag"))
	default:
		s.leaf(t)
	}
	last.outputs(t)

	for key, at := range t.at.Members {
		switch key {
		case "steps", "dag", "metrics": // the first two are checked call by call, and metrics are ignored
		case "inputs":
			s.deferring().tags(at)
		case "outputs":
			last.tags(at)
		default:
			s.tags(at)
		}
	}
	if t.body.IsGroup() {
		last.calls.verify()
	}
}

// title is what messages call the template.
func (t *template) title() string {
	if t.Name == "" {
		return "the inline template"
	}
	return "the template " + strconv.Quote(t.Name)
}

func bodies(t *template) {
	set := t.Bodies()
	if len(set) == 0 && !t.at.Field("steps").Damaged() {
		t.at.Field("container").Errorf("%s has no body: give it container, script, steps, dag, suspend, containerSet or http", t.title())
	}
	if len(set) > 1 {
		t.at.Field(string(set[1])).Key().Errorf("%s has both %s and %s, but may have only one body", t.title(), set[0], set[1])
	}
}

// applicable reports the fields that the template's body gives no meaning.
func applicable(t *template) {
	if t.body == "" {
		return
	}
	forbid := func(fields ...string) {
		for _, field := range written(t.at, fields...) {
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
	for _, field := range written(t.at, "daemon", "initContainers", "sidecars") {
		if at := t.at.Field(field); !t.body.IsPod() && at.Text() != "false" {
			at.Key().Warnf("%s has no effect on a %s template", field, t.body)
		}
	}
	for _, annotations := range []place{t.at.Field("annotations"), t.at.Field("metadata").Field("annotations")} {
		if at := annotations.Field(spec.AnnotationFailFastStrategy); at.Exists() && !t.body.IsGroup() {
			at.Key().Warnf("%s has no effect on a %s template", spec.AnnotationFailFastStrategy, t.body)
		}
		if at := annotations.Field(spec.AnnotationLease); at.Exists() && !t.body.IsPod() {
			at.Key().Warnf("%s has no effect on a %s template: put it on those that run tasks, or on the workflow", spec.AnnotationLease, t.body)
		}
	}
}

// settings checks what a template and templateDefaults have in common.
func (s scope) settings(t *spec.Template, at place) {
	s.retryStrategy(t.RetryStrategy, at.Field("retryStrategy"))
	duration(at, "timeout", t.Timeout, spec.ParseUnitDuration)
	duration(at, "pendingTimeout", t.PendingTimeout, spec.ParseDuration)
	integer(at, "activeDeadlineSeconds", t.ActiveDeadlineSeconds, 1)
	atLeast(at, "parallelism", t.Parallelism, 1)
	failFastStrategy(t.FailFastStrategy, at.Field("failFastStrategy"))
	synchronization(t.Synchronization, at.Field("synchronization"))
	memoize(t.Memoize, at.Field("memoize"))
	metrics(t.Metrics, at.Field("metrics"))
	podSettings(&t.PodSettings, at)
	containers(t, at)
	complete := *t
	if s.template != nil {
		complete.InitContainers = spec.OwnEntries(s.template.effective.InitContainers, t.InitContainers)
		complete.Sidecars = spec.OwnEntries(s.template.effective.Sidecars, t.Sidecars)
	}
	for c, at := range furtherContainers(&complete, at) {
		runnable(c, at)
	}
	if t.ArchiveLocation != nil {
		location(t.ArchiveLocation, "archiveLocation", at.Field("archiveLocation"))
		writable(at.Field("archiveLocation"))
	}
	weirAnnotations(t.Annotations, at.Field("annotations"))
	weirAnnotations(t.Metadata.Annotations, at.Field("metadata").Field("annotations"))
	if name, ok := t.Annotations[spec.AnnotationDisplayName]; ok {
		at.Field("annotations").Field(spec.AnnotationDisplayName).Check(unlessTagged(name, spec.ValidDisplayName))
	}
	if t.Suspend != nil {
		duration(at.Field("suspend"), "duration", t.Suspend.Duration, spec.ParseDuration)
	}
}

func (s scope) retryStrategy(r *spec.RetryStrategy, at place) {
	if r == nil {
		return
	}
	integer(at, "limit", r.Limit, 0)
	oneOf(at.Field("retryPolicy"), "retryPolicy", r.RetryPolicy,
		spec.RetryAlways, spec.RetryOnFailure, spec.RetryOnError, spec.RetryOnTransientError)
	s.expression(at.Field("expression"))
	if b := r.Backoff; b != nil {
		at := at.Field("backoff")
		complete := b
		if s.template != nil {
			complete = s.template.effective.RetryStrategy.Backoff
		}
		require(at, "backoff", "duration", complete.Duration)
		duration(at, "duration", b.Duration, spec.ParseDuration)
		duration(at, "cap", b.Cap, spec.ParseDuration)
		duration(at, "maxDuration", b.MaxDuration, spec.ParseDuration)
		integer(at, "factor", b.Factor, 0)
	}
}

// leaf checks that a body which calls no templates has all it needs, counting templateDefaults.
func (s scope) leaf(t *template) {
	e, at := t.effective, t.at.Field(string(t.body))
	for c, at := range furtherContainers(t.Template, t.at) {
		s.mountedVolumes(t, c.VolumeMounts, at)
	}
	if t.body.IsPod() {
		inPatch(t.PodSpecPatch, t.at.Field("podSpecPatch"), t.patchTargets)
	}
	switch t.body {
	case spec.BodyContainer, spec.BodyScript:
		runnable(e.Main(), at)
		distinctPaths(t, t.Main().VolumeMounts, at)
		s.mountedVolumes(t, t.Main().VolumeMounts, at)
	case spec.BodyContainerSet:
		containerSet(t, at)
		s.mountedVolumes(t, t.ContainerSet.VolumeMounts, at)
	case spec.BodyHTTP:
		s.http(t, at)
	case spec.BodyData:
		if e.Data.Source.ArtifactPaths == nil {
			at.Field("source").Field("artifactPaths").Errorf("data needs source.artifactPaths")
		}
		for stage := range at.Field("transformation").Entries {
			s.expression(stage.Field("expression"), "data")
		}
	default:
	}
}
