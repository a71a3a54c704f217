package scheduler

import (
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
)

// finish is the one place where a step ends. The visit that it is part of, or that follows it, runs the hooks.
func (r *run) finish(s *structs.Step, phase structs.Phase, message string) {
	s.Stage, s.Phase, s.Message, s.FinishedAt = structs.StageClosing, phase, planning.Clip(message), r.Now
	r.release(s)
	r.endReset(s)
	if s.Kind.Counts() && phase == structs.PhaseSucceeded {
		r.header.TasksDone++
	}
	r.fingerprint(s)
	r.publish(s)
	if !s.Serving {
		endMembers(s, r.Now)
	}
	if phase == structs.PhaseSucceeded {
		r.remember(s)
	}
	if phase.Bad() {
		r.failFast(s)
	}
}

// release gives back all that a step holds or waits for: queue places, locks, slots and timers.
func (r *run) release(s *structs.Step) {
	r.dequeue(s)
	r.endBackoff(s)
	r.unlock(s)
	if s.BoundarySlot {
		r.freeSlot(s.Boundary)
	}
	if s.WorkflowSlot {
		r.freeSlot(structs.TopSeq)
	}
	s.Holdings, s.Deadlines = structs.Holdings{}, structs.Deadlines{}
}

func (r *run) freeSlot(gate structs.Seq) {
	r.step(gate).Active--
	r.later(gate)
}

// settle has a step's parent count it.
func (r *run) settle(s *structs.Step) {
	s.Stage = structs.StageSettled
	if s.Kind == structs.KindTop {
		return
	}
	parent := r.leave(s)
	if s.Role != structs.RoleChild {
		return
	}
	parent.Count(s.Phase, 1)
	if s.Cut && r.haltOf(parent) != nil {
		parent.Cut = true
	}
}

// leave tells a step's parent that it need no longer wait for it.
func (r *run) leave(s *structs.Step) *structs.Step {
	parent := r.step(s.Parent)
	if s.Role == structs.RoleChild {
		parent.Open--
	} else {
		parent.OpenHooks--
	}
	r.later(parent.Seq)
	return parent
}
