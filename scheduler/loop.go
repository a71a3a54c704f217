package scheduler

import (
	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// openLoop makes a new step the parent of a call's items.
func (tx *txn) openLoop(s *structs.Step, loop eval.Loop) {
	s.Kind, s.Stage, s.Phase, s.StartedAt = structs.KindLoop, structs.StageOpen, structs.PhaseRunning, tx.Now
	s.Hidden = tx.read(s.Parent).Kind != structs.KindDAG
	loop.Items.Room = limits.LoopItems.Max
	s.Items, s.Width, s.First = loop.Items, loop.Count, tx.reserve(loop.Items.Room)
}

// advanceLoop starts the items in order. It goes no further while one is held back by parallelism,
// so a limited loop costs rows only for the items that have had their turn.
func (tx *txn) advanceLoop(s *structs.Step) {
	c := tx.eval()
	idle := tx.startChildren(s, func() bool { return s.Held == 0 }, func(position int) {
		tx.start(tx.newChild(s, position, c.ItemSuffix(s, position)), c.Call(s))
	})
	if idle && !tx.endedByHalt(s) {
		tx.finish(s, tx.loopPhase(s), "")
	}
}

// loopPhase is the phase of a loop's last bad item, or Succeeded. An item that continueOn covers hides none that it does not.
func (tx *txn) loopPhase(s *structs.Step) structs.Phase {
	call := tx.eval().Call(s)
	for position := s.Width - 1; position >= 0 && s.Failed > 0 && s.Errored > 0; position-- {
		if item := tx.read(s.ChildSeq(position)); item.Phase.Bad() && !excused(call, item.Phase) {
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
