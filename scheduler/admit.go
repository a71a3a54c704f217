package scheduler

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// admit opens a step once its backoff is over and every limit lets it in. It is the only way in for a step that runs a
// template, on first runs and retries. turn is the gate whose queue the step has just reached the head of, if any.
//
// A step takes its boundary's slot first, then its locks, and the workflow's slot last. Only tasks hold the latter,
// and they wait for nothing but a node, so it is never part of a deadlock.
func (r *run) admit(s *structs.Step, turn structs.Seq) {
	if s.NotBefore != 0 || s.Place != nil || (s.Kind == structs.KindTop && s.Reset != nil && !r.prepareReset(s)) {
		return
	}
	if s.Kind == structs.KindTop && !r.passAdmission(s) {
		return
	}
	if r.needsBoundarySlot(s) {
		if !r.passGate(s, s.Boundary, turn) {
			return
		}
		s.BoundarySlot = true
		r.step(s.Boundary).Active++
	}
	// Groups wait here too, though they take no slot, so that a loop of them does not unfold all at once.
	if s.Kind != structs.KindTop && !r.passGate(s, structs.TopSeq, turn) {
		return
	}
	r.reveal(s)
	if !r.lock(s) {
		return
	}
	s.WorkflowSlot = s.Kind == structs.KindPod && r.peek(structs.TopSeq).Parallelism > 0
	if s.WorkflowSlot {
		r.step(structs.TopSeq).Active++
	}
	r.open(s)
}

// needsBoundarySlot is false for an attempt, whose retry step holds the slot for it.
func (r *run) needsBoundarySlot(s *structs.Step) bool {
	return !s.BoundarySlot && s.Boundary != 0 && s.Kind != structs.KindSuspend && r.peek(s.Boundary).Parallelism > 0 && !r.isAttempt(s)
}

func (r *run) isAttempt(s *structs.Step) bool {
	return s.Role == structs.RoleChild && s.Parent != 0 && r.peek(s.Parent).Kind == structs.KindRetry
}

func (r *run) gateQueue(gate structs.Seq) structs.Queue {
	return structs.Queue{Kind: structs.QueueParallelism, Workflow: r.header.ID, Gate: gate}
}

// passGate reports whether a gate has room for a step, and otherwise queues the step there.
func (r *run) passGate(s *structs.Step, gate, turn structs.Seq) bool {
	queue := r.gateQueue(gate)
	if g := r.peek(gate); g.HasRoom(r.header) {
		if turn == gate || g.Parallelism == 0 || state.First(r.Draft.Waiters(queue)) == nil {
			return true
		}
		r.later(gate)
	}
	// Deeper steps go first, so that what has begun is finished before more is begun.
	r.enqueue(s, structs.Waiter{Queue: queue, Priority: int32(s.Depth)})
	return false
}

// serveGate lets in the steps that wait for a gate's free slots.
func (r *run) serveGate(gate *structs.Step) {
	for (gate.Parallelism > 0 || gate.Kind == structs.KindTop) && gate.HasRoom(r.header) {
		waiter := state.First(r.Draft.Waiters(r.gateQueue(gate.Seq)))
		if waiter == nil {
			return
		}
		s := r.step(waiter.Step)
		r.dequeue(s)
		if r.haltOf(s) == nil {
			r.admit(s, gate.Seq)
		}
		r.visit(s)
		if r.pause(gate, true) {
			return
		}
	}
}

// reveal gives a step its Argo node. The top step has none.
func (r *run) reveal(s *structs.Step) {
	if !s.Hidden || s.Kind == structs.KindTop {
		return
	}
	s.Hidden, s.StartedAt = false, r.Now
	if s.Kind.Counts() {
		r.header.Tasks++
	}
}
