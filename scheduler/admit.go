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
func (tx *txn) admit(s *structs.Step, turn structs.Seq) {
	if s.NotBefore != 0 || s.Place != nil || (s.Kind == structs.KindTop && s.Reset != nil && !tx.prepareReset(s)) {
		return
	}
	if s.Kind == structs.KindTop && !tx.passAdmission(s) {
		return
	}
	if tx.needsBoundarySlot(s) {
		if !tx.passGate(s, s.Boundary, turn) {
			return
		}
		s.BoundarySlot = true
		tx.edit(s.Boundary).Active++
	}
	// Groups wait here too, though they take no slot, so that a loop of them does not unfold all at once.
	if s.Kind != structs.KindTop && !tx.passGate(s, structs.TopSeq, turn) {
		return
	}
	tx.reveal(s)
	if !tx.lock(s) {
		return
	}
	s.WorkflowSlot = s.Kind == structs.KindPod && tx.read(structs.TopSeq).Parallelism > 0
	if s.WorkflowSlot {
		tx.edit(structs.TopSeq).Active++
	}
	tx.open(s)
}

// needsBoundarySlot is false for an attempt, whose retry step holds the slot for it.
func (tx *txn) needsBoundarySlot(s *structs.Step) bool {
	return !s.BoundarySlot && s.Boundary != 0 && s.Kind != structs.KindSuspend && tx.read(s.Boundary).Parallelism > 0 && !tx.isAttempt(s)
}

func (tx *txn) isAttempt(s *structs.Step) bool {
	return s.Role == structs.RoleChild && s.Parent != 0 && tx.read(s.Parent).Kind == structs.KindRetry
}

func (tx *txn) gateQueue(gate structs.Seq) structs.Queue {
	return structs.Queue{Kind: structs.QueueParallelism, Workflow: tx.header.ID, Gate: gate}
}

// passGate reports whether a gate has room for a step, and otherwise queues the step there.
func (tx *txn) passGate(s *structs.Step, gate, turn structs.Seq) bool {
	queue := tx.gateQueue(gate)
	if g := tx.read(gate); g.HasRoom(tx.header) {
		if turn == gate || g.Parallelism == 0 || state.First(tx.Draft.Waiters(queue)) == nil {
			return true
		}
		tx.visitLater(gate)
	}
	// Deeper steps go first, so that what has begun is finished before more is begun.
	tx.enqueue(s, structs.Waiter{Queue: queue, Priority: int32(s.Depth)})
	return false
}

// serveGate lets in the steps that wait for a gate's free slots.
func (tx *txn) serveGate(gate *structs.Step) {
	for (gate.Parallelism > 0 || gate.Kind == structs.KindTop) && gate.HasRoom(tx.header) {
		waiter := state.First(tx.Draft.Waiters(tx.gateQueue(gate.Seq)))
		if waiter == nil {
			return
		}
		s := tx.edit(waiter.Step)
		tx.dequeue(s)
		if tx.haltOf(s) == nil {
			tx.admit(s, gate.Seq)
		}
		tx.visit(s)
		if tx.yield(gate, true) {
			return
		}
	}
}

// reveal gives a step its Argo node. The top step has none.
func (tx *txn) reveal(s *structs.Step) {
	if !s.Hidden || s.Kind == structs.KindTop {
		return
	}
	s.Hidden, s.StartedAt = false, tx.Now
	if s.Kind.Counts() {
		tx.header.Tasks++
	}
}
