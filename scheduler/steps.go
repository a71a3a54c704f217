package scheduler

import (
	"errors"
	"fmt"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// This file runs a steps template, whose children are its groups, and a looped call, whose children are its items.

// openBoundary opens a Steps or a DAG step, and reserves numbers for its groups or tasks.
func (tx *txn) openBoundary(s *structs.Step) (err error) {
	template := tx.eval().Template(s)
	if s.Kind == structs.KindDAG {
		s.Targets, err = tx.eval().Targets(s)
		if err == nil {
			_, err = tx.eval().Selection(s) // Later callers can ignore this error.
		}
	}
	if template.Parallelism != nil {
		s.Parallelism = int(*template.Parallelism)
	}
	if s.Reset == nil {
		s.Width = len(template.Groups) + len(template.Tasks)
		s.First = tx.reserveSeqs(s.Width)
	}
	return err
}

// finishWithOutputs ends a Steps or DAG step as Succeeded, or as Error if its outputs cannot be worked out.
func (tx *txn) finishWithOutputs(s *structs.Step) {
	outputs, err := tx.eval().Outputs(s, nil)
	if err == nil {
		s.OutputArtifacts, err = tx.eval().OutputArtifacts(s)
	}
	if err != nil {
		tx.finishWithError(s, err)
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
		group.First = tx.reserveSeqs(group.Width)
		tx.reveal(group)
		tx.visit(group)
	})
	if !idle {
		return
	}
	if halt := tx.decidingHalt(s); halt != nil {
		tx.finishHalted(s, halt)
	} else if s.Failed+s.Errored > 0 {
		tx.finish(s, structs.PhaseFailed, tx.read(s.ChildSeq(s.NextChild()-1)).Message)
	} else {
		tx.finishWithOutputs(s)
	}
}

// advanceGroup runs the steps of a group side by side. A failure never interrupts the others.
func (tx *txn) advanceGroup(s *structs.Step) {
	calls := tx.eval().Template(tx.read(s.Parent)).Groups[s.Position]
	if s.NextChild() == 0 && s.Width > 1 && tx.haltOf(s) == nil {
		if done := tx.checkReferences(s, calls); !done {
			return
		}
	}
	idle := tx.startChildren(s, func() bool { return s.Problem == "" }, func(position int) {
		tx.start(tx.newChild(s, position, "."+calls[position].Name), calls[position])
	})
	if !idle {
		return
	}
	if halt := tx.decidingHalt(s); halt != nil {
		tx.finishHalted(s, halt)
	} else if s.Problem != "" {
		tx.finish(s, structs.PhaseError, s.Problem)
	} else if failed := tx.firstFailure(s); failed != nil {
		tx.finish(s, structs.PhaseFailed, fmt.Sprintf("child '%s' failed", structs.ArgoID(tx.header.Name, failed.Path)))
	} else {
		tx.finish(s, structs.PhaseSucceeded, "")
	}
}

// checkReferences looks for a reference with no value before a group starts any step, as Argo does, and reports whether
// that is done. It writes no rows, so it stops for a full plan only once it has done some work of its own.
func (tx *txn) checkReferences(group *structs.Step, calls []*program.Call) bool {
	enough := tx.Work + tx.Lang.Work() + 16*planning.RowWork
	unfinished := func() bool { return group.CallsChecked() < group.Width && group.Problem == "" }
	for unfinished() {
		position := group.CallsChecked()
		if tx.read(group.ChildSeq(position)) == nil {
			blameGroup(group, calls[position], tx.dryRun(group, calls[position]))
		}
		group.SetCallsChecked(position + 1)
		if tx.Work+tx.Lang.Work() >= enough && tx.Spent() {
			tx.visitLater(group.Seq)
			break
		}
	}
	return !unfinished()
}

// dryRun evaluates a call of a group on a step that is never stored.
func (tx *txn) dryRun(group *structs.Step, call *program.Call) error {
	s := &structs.Step{
		Workflow: group.Workflow, Seq: group.ChildSeq(call.Position), Parent: group.Seq, Position: call.Position,
		Boundary: group.Boundary, Path: group.Path + "." + call.Name,
	}
	if call.Looped() {
		_, err := tx.eval().Loop(s, call)
		return err
	}
	if skipped, err := tx.chooseTemplate(s, call); skipped != "" || err != nil {
		return err
	}
	return tx.eval().SetInputs(s, call)
}

// blameGroup makes an unresolved reference the problem of the call's whole group, as Argo does. It ignores other errors.
func blameGroup(group *structs.Step, call *program.Call, err error) {
	if isUnresolved(err) {
		group.Problem = planning.Clip(call.Name + ": " + err.Error())
	}
}

func isUnresolved(err error) bool {
	_, is := errors.AsType[*eval.ReferenceError](err)
	return is
}

// firstFailure returns the first bad step of a group or loop that continueOn does not cover, or nil.
func (tx *txn) firstFailure(parent *structs.Step) *structs.Step {
	if parent.Failed+parent.Errored == 0 {
		return nil
	}
	for child := range tx.Draft.Block(tx.header.ID, parent.First, parent.Width) {
		if child.Kind == structs.KindLoop {
			if item := tx.firstFailure(child); item != nil {
				return item
			}
		} else if child.Phase.Bad() && !continuesOn(tx.eval().Call(child), child.Phase) {
			return child
		}
	}
	return nil
}

// openLoop makes a new step the parent of a call's items. It reserves numbers for the longest list that is allowed,
// since a manual retry may make this one longer.
func (tx *txn) openLoop(s *structs.Step, loop eval.Loop) {
	s.Kind, s.Stage, s.Phase, s.StartedAt = structs.KindLoop, structs.StageOpen, structs.PhaseRunning, tx.Now
	s.Hidden = tx.read(s.Parent).Kind != structs.KindDAG
	loop.Items.Room = limits.LoopItems.Max
	s.Items, s.Width, s.First = loop.Items, loop.Count, tx.reserveSeqs(loop.Items.Room)
}

// advanceLoop starts the items in order. It goes no further while one is held back by parallelism,
// so a limited loop costs rows only for the items that have had their turn.
func (tx *txn) advanceLoop(s *structs.Step) {
	idle := tx.startChildren(s, func() bool { return s.Held == 0 }, func(position int) {
		tx.start(tx.newChild(s, position, tx.eval().ItemSuffix(s, position)), tx.eval().Call(s))
	})
	if !idle {
		return
	}
	if halt := tx.decidingHalt(s); halt != nil {
		tx.finishHalted(s, halt)
	} else {
		tx.finish(s, tx.loopPhase(s), "")
	}
}

// loopPhase is the phase of a loop's bad items, or Succeeded. If some have Failed and some have an Error,
// it is that of the last one that continueOn does not cover.
func (tx *txn) loopPhase(s *structs.Step) structs.Phase {
	call := tx.eval().Call(s)
	for position := s.Width - 1; position >= 0 && s.Failed > 0 && s.Errored > 0; position-- {
		if item := tx.read(s.ChildSeq(position)); item.Phase.Bad() && !continuesOn(call, item.Phase) {
			return item.Phase
		}
	}
	switch {
	case s.Failed > 0:
		return structs.PhaseFailed
	case s.Errored > 0:
		return structs.PhaseError
	default:
		return structs.PhaseSucceeded
	}
}
