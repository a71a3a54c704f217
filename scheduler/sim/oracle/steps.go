package oracle

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// haltKey identifies a step in one run of its workflow.
type haltKey struct {
	workflow structs.WorkflowID
	retries  int
	step     structs.Seq
}

// halt is the promise that no task starts below a step in any plan after since.
type halt struct {
	since structs.Index
	// stops is set if the running tasks must also be told to stop.
	stops bool
	cause string
}

// expectHalt records a halt on a step, as of this plan, unless the step already has one.
func (o *Oracle) expectHalt(header *structs.Workflow, step structs.Seq, h halt) {
	key := haltKey{header.ID, header.Retries, step}
	if _, known := o.halts[key]; !known {
		h.since = o.After.Cluster().Index
		o.halts[key] = h
	}
}

// checkSteps requires that no unfinished step is under a finished one, and notes new failures. It only has to look at
// the steps that the plan wrote, since a new breach changes at least one step of the pair.
func (o *Oracle) checkSteps() {
	for _, s := range puts[*structs.Step](o.Plan) {
		header := o.After.Workflow(s.Workflow)
		if !s.Phase.Finished() {
			if s.Role == structs.RoleChild && s.Parent != 0 {
				o.checkParent(s, o.After.Step(s.Workflow, s.Parent))
			}
			continue
		}
		for child := range o.After.Block(s.Workflow, s.First, s.Width) {
			o.checkParent(child, s)
		}
		if s.Phase.Bad() && o.endedInThisPlan(header, s) {
			o.onStepFailed(header, s)
		}
		if s.Kind == structs.KindDAG && s.Phase == structs.PhaseSucceeded && o.endedInThisPlan(header, s) {
			o.checkFailuresHandled(s)
		}
	}
}

// checkFailuresHandled requires that a DAG succeeds only if continueOn covers each failed
// task. It passes any DAG whose `depends` may handle a failure.
func (o *Oracle) checkFailuresHandled(dag *structs.Step) {
	template := o.sources[dag.Workflow].Template(dag.Template)
	if slices.ContainsFunc(template.DAG.Tasks, func(task spec.DAGTask) bool { return strings.ContainsAny(task.Depends, ".|!") }) {
		return
	}
	for s := range o.After.Block(dag.Workflow, dag.First, dag.Width) {
		on := cmp.Or(template.Tasks[s.Position].ContinueOn, &spec.ContinueOn{})
		failed, errored := s.Phase == structs.PhaseFailed, s.Phase == structs.PhaseError
		if s.Kind == structs.KindLoop {
			failed, errored = s.Failed > 0, s.Errored > 0
		}
		if (failed && !on.Failed) || (errored && !on.Error) {
			o.breach("%s is Succeeded, though nothing excuses %s", o.name(dag), o.name(s))
		}
	}
}

func (o *Oracle) checkParent(s, parent *structs.Step) {
	if parent != nil && parent.Phase.Finished() && !s.Phase.Finished() {
		o.breach("%s is %s under %s, which is %s", o.name(s), s.Phase, o.name(parent), parent.Phase)
	}
}

// endedInThisPlan reports whether a finished step has just ended, rather than in an earlier run that a retry has yet to reset.
func (o *Oracle) endedInThisPlan(header *structs.Workflow, s *structs.Step) bool {
	was, old := o.before.Workflow(s.Workflow), o.before.Step(s.Workflow, s.Seq)
	if old != nil {
		return !old.Phase.Finished() && was.Retries == header.Retries
	}
	return was != nil && was.Retries == header.Retries && was.Chunks == 0
}

// onStepFailed expects a halt on the template around a failed step, if the failure is final and unhandled and the spec asks for fail-fast.
func (o *Oracle) onStepFailed(header *structs.Workflow, s *structs.Step) {
	if s.Boundary == 0 || s.Role != structs.RoleChild || s.Cut || s.Kind == structs.KindLoop || s.Kind == structs.KindStepGroup {
		return
	}
	parent, boundary := o.After.Step(s.Workflow, s.Parent), o.After.Step(s.Workflow, s.Boundary)
	if parent == nil || boundary == nil || parent.Kind == structs.KindRetry {
		return
	}
	source := o.sources[s.Workflow]
	template := source.Template(boundary.Template)
	_, name, _ := strings.Cut(s.Path[len(boundary.Path):], ".")
	name, _, _ = strings.Cut(name, "(")
	if mayBeHandled(template, name) {
		return
	}
	stops := source.failFastStrategy(template) != spec.FailFastWait
	if stops || template.FailFast != nil || (template.DAG != nil && template.DAG.FailFast != nil) {
		o.expectHalt(header, s.Boundary, halt{stops: stops, cause: o.name(s) + " failed"})
	}
}

// mayBeHandled reports whether continueOn or `depends` may handle the failure of a call. It errs
// towards yes, so that it need not evaluate expressions as the scheduler does.
func mayBeHandled(template *program.Template, name string) bool {
	call := template.Call(name)
	for _, position := range call.Dependents {
		for _, task := range template.DAG.Tasks {
			if task.Name == template.Tasks[position].Name && strings.ContainsAny(task.Depends, ".|!") {
				return true
			}
		}
	}
	return call.ContinueOn != nil
}

func (s source) failFastStrategy(template *program.Template) spec.FailFastStrategy {
	var ofDAG spec.FailFastStrategy
	if template.DAG != nil {
		ofDAG = template.DAG.FailFastStrategy
	}
	return cmp.Or(ofDAG, template.FailFastStrategy, spec.FailFastStrategy(template.Annotations[spec.AnnotationFailFastStrategy]),
		s.Spec.FailFastStrategy, spec.FailFastStrategy(s.annotations[spec.AnnotationFailFastStrategy]), spec.FailFastWait)
}

// checkHalts checks a live allocation against the halts of the steps above it. A halt does not reach into a hook, so the search ends at one.
func (o *Oracle) checkHalts(a *structs.Allocation, ancestry []*structs.Step, isNew bool) {
	retries := o.After.Workflow(a.Workflow).Retries
	// While the workflow has a cursor, the halt may still be on its way down.
	sweeping := state.First(state.Owned[*structs.Cursor](o.After.Reader, a.Workflow)) != nil
	for _, s := range ancestry {
		switch h, halted := o.halts[haltKey{a.Workflow, retries, s.Seq}]; {
		case halted && isNew && h.since < o.Plan.Index():
			o.breach("%s started after %s", o.name(ancestry[0]), h.cause)
		case halted && h.stops && !a.Stop && !sweeping:
			o.breach("%s has no order to stop, though %s", o.name(ancestry[0]), h.cause)
		}
		if s.Role != structs.RoleChild {
			return
		}
	}
}
