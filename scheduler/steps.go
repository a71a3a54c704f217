package scheduler

import (
	"fmt"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// openBoundary reserves the groups of a Steps step or the tasks of a DAG step.
func (r *run) openBoundary(s *structs.Step) (err error) {
	c := r.eval()
	template := c.Template(s)
	if s.Kind == structs.KindDAG {
		s.Targets, err = c.Targets(s)
		if err == nil {
			_, err = c.Selection(s)
		}
	}
	if template.Parallelism != nil {
		s.Parallelism = int(*template.Parallelism)
	}
	if s.Reset == nil {
		s.Width = len(template.Groups) + len(template.Tasks)
		s.First = r.reserve(s.Width)
	}
	return err
}

// succeed ends a Steps or DAG step whose children allow it, with its outputs.
func (r *run) succeed(s *structs.Step) {
	outputs, err := r.eval().Outputs(s, nil)
	if err == nil {
		s.OutputArtifacts, err = r.eval().OutputArtifacts(s)
	}
	if err != nil {
		r.finish(s, structs.PhaseError, err.Error())
		return
	}
	s.Outputs = outputs
	r.finish(s, structs.PhaseSucceeded, "")
}

// advanceSteps runs the groups one after another, until one fails.
func (r *run) advanceSteps(s *structs.Step) {
	ready := func() bool { return s.Open == 0 && s.Failed+s.Errored == 0 }
	idle := r.startChildren(s, ready, func(position int) {
		group := r.newChild(s, position, fmt.Sprintf("[%d]", position))
		group.Kind, group.Stage, group.Phase = structs.KindStepGroup, structs.StageOpen, structs.PhaseRunning
		group.Width = len(r.eval().Template(s).Groups[position])
		group.First = r.reserve(group.Width)
		r.reveal(group)
		r.visit(group)
	})
	switch {
	case !idle || r.endedByHalt(s):
	case s.Failed+s.Errored > 0:
		r.finish(s, structs.PhaseFailed, r.peek(s.First+structs.Seq(s.Next-1)).Message)
	default:
		r.succeed(s)
	}
}

// advanceGroup runs the steps of a group side by side. A failure never interrupts the others.
func (r *run) advanceGroup(s *structs.Step) {
	calls := r.eval().Template(r.peek(s.Parent)).Groups[s.Position]
	if s.Next == 0 && s.Width > 1 && r.haltOf(s) == nil {
		r.tryCalls(s, calls)
		if s.SweepAt < s.Width && s.Problem == "" {
			return
		}
	}
	idle := r.startChildren(s, func() bool { return s.Problem == "" }, func(position int) {
		r.start(r.newChild(s, position, "."+calls[position].Name), calls[position])
	})
	if !idle || r.endedByHalt(s) {
		return
	}
	if s.Problem != "" {
		r.finish(s, structs.PhaseError, s.Problem)
	} else if culprit := r.unexcused(s); culprit != nil {
		r.finish(s, structs.PhaseFailed, fmt.Sprintf("child '%s' failed", structs.ArgoID(r.header.Name, culprit.Path)))
	} else {
		r.finish(s, structs.PhaseSucceeded, "")
	}
}

// tryCalls looks for a reference with no value before a group starts any step, as Argo does.
// It writes no rows, so it pauses only once it has done some work itself.
func (r *run) tryCalls(group *structs.Step, calls []*program.Call) {
	enough := r.Work + r.Lang.Work() + 16*planning.RowWork
	for group.SweepAt < group.Width && group.Problem == "" {
		if r.peek(group.First+structs.Seq(group.SweepAt)) == nil {
			r.tryCall(group, calls[group.SweepAt])
		}
		group.SweepAt++
		if r.pause(group, r.Work+r.Lang.Work() >= enough) {
			return
		}
	}
}

// unexcused returns the first bad step of a group or loop that continueOn does not cover, or nil.
func (r *run) unexcused(parent *structs.Step) *structs.Step {
	if parent.Failed+parent.Errored == 0 {
		return nil
	}
	for child := range r.Draft.Block(r.header.ID, parent.First, parent.Width) {
		if child.Kind == structs.KindLoop {
			if item := r.unexcused(child); item != nil {
				return item
			}
		} else if child.Phase.Bad() && !excused(r.eval().Call(child), child.Phase) {
			return child
		}
	}
	return nil
}
