package scheduler

import (
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
)

// finish is the one place where a step ends. The visit that it is part of, or that follows it, runs the hooks.
func (tx *txn) finish(s *structs.Step, phase structs.Phase, message string) {
	s.Stage, s.Phase, s.Message, s.FinishedAt = structs.StageClosing, phase, planning.Clip(message), tx.Now
	tx.release(s)
	tx.endReset(s)
	if s.Kind.Counts() && phase == structs.PhaseSucceeded {
		tx.header.TasksDone++
	}
	tx.fingerprint(s)
	tx.publish(s)
	if !s.Serving {
		endMembers(s, tx.Now)
	}
	if phase == structs.PhaseSucceeded {
		tx.remember(s)
	}
	if phase.Bad() {
		tx.failFast(s)
	}
}

// release gives back all that a step holds or waits for: queue places, locks, slots and timers.
func (tx *txn) release(s *structs.Step) {
	tx.dequeue(s)
	tx.endBackoff(s)
	tx.unlock(s)
	if s.BoundarySlot {
		tx.freeSlot(s.Boundary)
	}
	if s.WorkflowSlot {
		tx.freeSlot(structs.TopSeq)
	}
	s.Holdings, s.Deadlines = structs.Holdings{}, structs.Deadlines{}
}

func (tx *txn) freeSlot(gate structs.Seq) {
	tx.edit(gate).Active--
	tx.visitLater(gate)
}

// settle has a step's parent count it.
func (tx *txn) settle(s *structs.Step) {
	s.Stage = structs.StageSettled
	if s.Kind == structs.KindTop {
		return
	}
	parent := tx.leave(s)
	if s.Role != structs.RoleChild {
		return
	}
	parent.Count(s.Phase, 1)
	if s.Cut && tx.haltOf(parent) != nil {
		parent.Cut = true
	}
}

// leave tells a step's parent that it need no longer wait for it.
func (tx *txn) leave(s *structs.Step) *structs.Step {
	parent := tx.edit(s.Parent)
	if s.Role == structs.RoleChild {
		parent.Open--
	} else {
		parent.OpenHooks--
	}
	tx.visitLater(parent.Seq)
	return parent
}
