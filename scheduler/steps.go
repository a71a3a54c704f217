package scheduler

import (
	"fmt"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// openBoundary reserves the groups of a Steps step or the tasks of a DAG step.
func (tx *txn) openBoundary(s *structs.Step) (err error) {
	c := tx.eval()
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
		s.First = tx.reserve(s.Width)
	}
	return err
}

// succeed ends a Steps or DAG step whose children allow it, with its outputs.
func (tx *txn) succeed(s *structs.Step) {
	outputs, err := tx.eval().Outputs(s, nil)
	if err == nil {
		s.OutputArtifacts, err = tx.eval().OutputArtifacts(s)
	}
	if err != nil {
		tx.finish(s, structs.PhaseError, err.Error())
		return
	}
	s.Outputs = outputs
	tx.finish(s, structs.PhaseSucceeded, "")
}

// advanceSteps runs the groups one after another, until one fails.
func (tx *txn) advanceSteps(s *structs.Step) {
	ready := func() bool { return s.Open == 0 && s.Failed+s.Errored == 0 }
	idle := tx.startChildren(s, ready, func(position int) {
		group := tx.newChild(s, position, fmt.Sprintf("[%d]", position))
		group.Kind, group.Stage, group.Phase = structs.KindStepGroup, structs.StageOpen, structs.PhaseRunning
		group.Width = len(tx.eval().Template(s).Groups[position])
		group.First = tx.reserve(group.Width)
		tx.reveal(group)
		tx.visit(group)
	})
	switch {
	case !idle || tx.endedByHalt(s):
	case s.Failed+s.Errored > 0:
		tx.finish(s, structs.PhaseFailed, tx.read(s.ChildSeq(s.NextChild()-1)).Message)
	default:
		tx.succeed(s)
	}
}

// advanceGroup runs the steps of a group side by side. A failure never interrupts the others.
func (tx *txn) advanceGroup(s *structs.Step) {
	calls := tx.eval().Template(tx.read(s.Parent)).Groups[s.Position]
	if s.NextChild() == 0 && s.Width > 1 && tx.haltOf(s) == nil {
		tx.tryCalls(s, calls)
		if s.SweepAt < s.Width && s.Problem == "" {
			return
		}
	}
	idle := tx.startChildren(s, func() bool { return s.Problem == "" }, func(position int) {
		tx.start(tx.newChild(s, position, "."+calls[position].Name), calls[position])
	})
	if !idle || tx.endedByHalt(s) {
		return
	}
	if s.Problem != "" {
		tx.finish(s, structs.PhaseError, s.Problem)
	} else if culprit := tx.unexcused(s); culprit != nil {
		tx.finish(s, structs.PhaseFailed, fmt.Sprintf("child '%s' failed", structs.ArgoID(tx.header.Name, culprit.Path)))
	} else {
		tx.finish(s, structs.PhaseSucceeded, "")
	}
}

// tryCalls looks for a reference with no value before a group starts any step, as Argo does.
// It writes no rows, so it pauses only once it has done some work itself.
func (tx *txn) tryCalls(group *structs.Step, calls []*program.Call) {
	enough := tx.Work + tx.Lang.Work() + 16*planning.RowWork
	for group.SweepAt < group.Width && group.Problem == "" {
		if tx.read(group.ChildSeq(group.SweepAt)) == nil {
			tx.tryCall(group, calls[group.SweepAt])
		}
		group.SweepAt++
		if tx.yield(group, tx.Work+tx.Lang.Work() >= enough) {
			return
		}
	}
}

// unexcused returns the first bad step of a group or loop that continueOn does not cover, or nil.
func (tx *txn) unexcused(parent *structs.Step) *structs.Step {
	if parent.Failed+parent.Errored == 0 {
		return nil
	}
	for child := range tx.Draft.Block(tx.header.ID, parent.First, parent.Width) {
		if child.Kind == structs.KindLoop {
			if item := tx.unexcused(child); item != nil {
				return item
			}
		} else if child.Phase.Bad() && !excused(tx.eval().Call(child), child.Phase) {
			return child
		}
	}
	return nil
}
