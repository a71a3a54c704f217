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

// doomKey is a step in one run of its workflow.
type doomKey struct {
	workflow structs.WorkflowID
	retries  int
	step     structs.Seq
}

// doom is a promise that no task starts below a step after the plan since, and perhaps that those running are stopped.
type doom struct {
	since structs.Index
	stops bool
	cause string
}

func (o *Oracle) doom(header *structs.Workflow, step structs.Seq, d doom) {
	key := doomKey{header.ID, header.Retries, step}
	if _, known := o.dooms[key]; !known {
		d.since = o.After.Cluster().Index
		o.dooms[key] = d
	}
}

// checkSteps looks at each step that the plan wrote. Both steps of a wrong pair cannot have been left alone.
func (o *Oracle) checkSteps() {
	for _, row := range o.Plan.Puts {
		s, ok := row.(*structs.Step)
		if !ok {
			continue
		}
		header := o.After.Workflow(s.Workflow)
		if !s.Phase.Finished() {
			if s.Role == structs.RoleChild && s.Parent != 0 {
				o.checkUnder(s, o.After.Step(s.Workflow, s.Parent))
			}
			continue
		}
		for child := range o.After.Block(s.Workflow, s.First, s.Width) {
			o.checkUnder(child, s)
		}
		if s.Phase.Bad() && o.endedAnew(header, s) {
			o.failed(header, s)
		}
		if s.Kind == structs.KindDAG && s.Phase == structs.PhaseSucceeded && o.endedAnew(header, s) {
			o.checkExcuses(s)
		}
	}
}

// checkExcuses holds that a DAG has succeeded only over failures that their own continueOn covers, or that `depends` may provide for.
func (o *Oracle) checkExcuses(dag *structs.Step) {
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

func (o *Oracle) checkUnder(s, parent *structs.Step) {
	if parent != nil && parent.Phase.Finished() && !s.Phase.Finished() {
		o.breach("%s is %s under %s, which is %s", o.name(s), s.Phase, o.name(parent), parent.Phase)
	}
}

// endedAnew tells an end in this run from one of an earlier run that a retry has yet to clear away.
func (o *Oracle) endedAnew(header *structs.Workflow, s *structs.Step) bool {
	was, old := o.before.Workflow(s.Workflow), o.before.Step(s.Workflow, s.Seq)
	if old != nil {
		return !old.Phase.Finished() && was.Retries == header.Retries
	}
	return was != nil && was.Retries == header.Retries && was.Chunks == 0
}

// failed dooms the template around a step whose failure is final and unhandled, if the spec asks for fail-fast.
func (o *Oracle) failed(header *structs.Workflow, s *structs.Step) {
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
	stops := source.strategy(template) != spec.FailFastWait
	if stops || template.FailFast != nil || (template.DAG != nil && template.DAG.FailFast != nil) {
		o.doom(header, s.Boundary, doom{stops: stops, cause: o.name(s) + " failed"})
	}
}

// mayBeHandled errs towards yes, so that it need not evaluate an expression as the scheduler does.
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

func (s source) strategy(template *program.Template) spec.FailFastStrategy {
	var ofDAG spec.FailFastStrategy
	if template.DAG != nil {
		ofDAG = template.DAG.FailFastStrategy
	}
	return cmp.Or(ofDAG, template.FailFastStrategy, spec.FailFastStrategy(template.Annotations[spec.AnnotationFailFastStrategy]),
		s.Spec.FailFastStrategy, spec.FailFastStrategy(s.annotations[spec.AnnotationFailFastStrategy]), spec.FailFastWait)
}

// checkDooms holds a live allocation to the dooms of the steps above it, as far as the first hook.
func (o *Oracle) checkDooms(a *structs.Allocation, line []*structs.Step, isNew bool) {
	retries := o.After.Workflow(a.Workflow).Retries
	for _, s := range line {
		switch d, doomed := o.dooms[doomKey{a.Workflow, retries, s.Seq}]; {
		case !doomed:
		case isNew && d.since < o.Plan.Index():
			o.breach("%s started after %s", o.name(line[0]), d.cause)
		case d.stops && !a.Stop && state.First(state.Owned[*structs.Cursor](o.After.Reader, a.Workflow)) == nil:
			o.breach("%s has no order to stop, though %s", o.name(line[0]), d.cause)
		}
		if s.Role != structs.RoleChild {
			return
		}
	}
}
