package scheduler

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// A gate is a step that limits how many others run: a Steps or DAG step with parallelism, or the top step, which has the
// workflow's parallelism and is closed while the workflow is suspended. A running step holds a slot of its gate.

// admit opens a step once its backoff is over and every limit lets it in. It is the only way in for a step that runs a
// template, on first runs and on retries. headOf, unless zero, is a gate at which the step's turn has come, so it does not queue there again.
//
// A step takes its boundary's slot first, then its locks, and the workflow's slot last. Only tasks hold a workflow's slot,
// and they wait for nothing but a node, so that slot is never part of a deadlock.
func (tx *txn) admit(s *structs.Step, headOf structs.Seq) {
	if s.NotBefore != 0 || s.Waiter != nil {
		return
	}
	if ready := tx.prepareRetry(s); !ready {
		return
	}
	if passed := tx.passLimits(s, headOf); !passed {
		return
	}
	tx.reveal(s)
	if locked := tx.acquireLocks(s); !locked {
		return
	}
	s.WorkflowSlot = s.Kind == structs.KindPod && tx.read(structs.TopSeq).Parallelism > 0
	if s.WorkflowSlot {
		tx.top().Active++
	}
	tx.open(s)
}

// passLimits reports whether every parallelism has room for a step, and otherwise queues the step at the one that has not.
func (tx *txn) passLimits(s *structs.Step, headOf structs.Seq) bool {
	if s.Kind == structs.KindTop {
		return tx.passClusterLimits(s)
	}
	if tx.needsBoundarySlot(s) {
		if passed := tx.passGate(s, s.Boundary, headOf); !passed {
			return false
		}
		s.BoundarySlot = true
		tx.edit(s.Boundary).Active++
	}
	// Steps and DAG steps wait here too, though they take no slot, so that a loop of them does not unfold all at once.
	return tx.passGate(s, structs.TopSeq, headOf)
}

// needsBoundarySlot is false for an attempt, whose retry step holds the slot for it.
func (tx *txn) needsBoundarySlot(s *structs.Step) bool {
	return !s.BoundarySlot && s.Boundary != 0 && s.Kind != structs.KindSuspend && tx.read(s.Boundary).Parallelism > 0 && !tx.isAttempt(s)
}

func (tx *txn) gateQueue(gate structs.Seq) structs.Queue {
	return structs.Queue{Kind: structs.QueueParallelism, Workflow: tx.header.ID, Gate: gate}
}

// passGate reports whether a gate has room for a step and nobody is ahead of it, and otherwise queues the step there.
func (tx *txn) passGate(s *structs.Step, gate, headOf structs.Seq) bool {
	queue := tx.gateQueue(gate)
	if g := tx.read(gate); g.HasRoom(tx.header) {
		if headOf == gate || g.Parallelism == 0 || state.First(tx.Draft.Waiters(queue)) == nil {
			return true
		}
		tx.visitLater(gate)
	}
	// Deeper steps go first, so that what has begun is finished before more is begun.
	tx.enqueue(s, structs.Waiter{Queue: queue, Priority: int32(s.Depth)})
	return false
}

// serveGate admits the steps that wait for a gate's free slots. It does nothing for a step that is not a gate.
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
		if tx.Spent() {
			tx.visitLater(gate.Seq)
			return
		}
	}
}

func (tx *txn) freeSlot(gate structs.Seq) {
	tx.edit(gate).Active--
	tx.visitLater(gate)
}

// reveal lets users see a step, as a node in Argo's status. The top step is never shown.
func (tx *txn) reveal(s *structs.Step) {
	if s.Hidden && s.Kind != structs.KindTop {
		s.Hidden, s.StartedAt = false, tx.Now
		tx.countTask(s, 1)
	}
}

// passClusterLimits is passLimits for the top step: it counts the workflow against the parallelism of the cluster and of
// its namespace, or queues it. A workflow takes no lock before that, so this wait is never part of a deadlock.
func (tx *txn) passClusterLimits(top *structs.Step) bool {
	h := tx.header
	if h.Admitted {
		return true
	}
	if tx.Cluster.Admitting || tx.Draft.Full(structs.AllNamespaces) || tx.Draft.Full(h.Namespace) {
		tx.enqueue(top, structs.Waiter{Queue: structs.AdmissionQueue(h.Namespace), Priority: h.Priority})
		h.Message = "Waiting to start: the parallelism of the cluster or of the namespace is used up"
		return false
	}
	tx.countWorkflow(1)
	return true
}

// countWorkflow counts the workflow as running in its namespace and in the cluster, or with -1 undoes that.
func (tx *txn) countWorkflow(n int) {
	tx.header.Admitted = n > 0
	for _, namespace := range [...]string{tx.header.Namespace, structs.AllNamespaces} {
		row := &structs.Occupancy{Namespace: namespace, Workflows: tx.Draft.Occupancy(namespace) + n}
		tx.PutOrDelete(row, row.Workflows > 0)
	}
}

// RecheckQueuedWorkflows has the pass look for queued workflows that have room. Until it has, no newcomer overtakes them.
func (p *pass) RecheckQueuedWorkflows() {
	p.Cluster.Admitting = p.Cluster.Admitting || state.First(p.Draft.AdmissionHeads()) != nil
}

// startQueuedWorkflows starts the waiting workflows that have room, by priority and then by age.
func (p *pass) startQueuedWorkflows() {
	for startedAny := false; p.Cluster.Admitting; startedAny = true {
		waiter := p.Draft.NextAdmission()
		p.Cluster.Admitting = waiter != nil
		if waiter == nil || (startedAny && p.Spent()) {
			return
		}
		p.serveWaiter(waiter, func(tx *txn, top *structs.Step) {
			tx.dequeue(top)
			tx.countWorkflow(1)
			tx.header.Message = ""
			tx.visit(top)
		})
	}
}
