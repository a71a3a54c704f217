package scheduler

import (
	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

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
