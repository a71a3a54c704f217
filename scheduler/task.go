package scheduler

import (
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/scheduler/locking"
	"github.com/weirflow/weir/scheduler/placement"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// Argo's messages, which retry expressions match on.
const (
	podDeadlineMessage  = "Pod was active on the node longer than the specified deadline"
	stepDeadlineMessage = "Step exceeded its deadline"
)

// startClocks sets a pod step's timeouts, which count from when it was revealed, and returns what it asks of its node.
func (tx *txn) startClocks(s *structs.Step) (*structs.Demand, error) {
	needs, err := tx.eval().Needs(s)
	if err != nil {
		return nil, err
	}
	if needs.Timeout > 0 {
		s.PendingDeadline = s.StartedAt.Add(needs.Timeout)
		limit(s, s.PendingDeadline, podDeadlineMessage)
	}
	if needs.PendingTimeout > 0 {
		s.PendingDeadline = structs.Earliest(s.PendingDeadline, s.StartedAt.Add(needs.PendingTimeout))
	}
	s.ActiveFor = needs.ActiveFor
	tx.relax(&needs.Demand)
	return &needs.Demand, placement.CheckDevices(needs.Demand.Resources)
}

func (tx *txn) openPod(s *structs.Step) error {
	s.Phase = structs.PhasePending
	return tx.queuePod(s)
}

// queuePod queues a pod step for a node.
func (tx *txn) queuePod(s *structs.Step) error {
	demand, err := tx.startClocks(s)
	if err == nil {
		s.Members, err = tx.eval().Members(s)
	}
	if err == nil {
		_, demand.Pin, err = tx.pinOf(s)
	}
	if err == nil {
		tx.queueForNode(s, demand)
	}
	return err
}

func (tx *txn) queueForNode(s *structs.Step, demand *structs.Demand) {
	s.Message = tx.unmet(demand)
	tx.header.Round = max(tx.header.Round, tx.Cluster.Round) + 1
	tx.enqueue(s, structs.Waiter{Queue: demand.Queue(), Priority: tx.header.Priority, Round: tx.header.Round})
}

// advancePod acts on a halt. A task that has a node is only told to stop: it keeps all that it holds
// until the node reports that it is gone.
func (tx *txn) advancePod(s *structs.Step, halt *structs.Halt) {
	switch {
	case halt == nil:
	case s.Allocation == 0:
		tx.withhold(s, halt)
	case halt.Mode >= structs.HaltStop:
		tx.stopTask(s, halt.Message)
	}
}

func (tx *txn) stopTask(s *structs.Step, cause string) {
	if order := *tx.Draft.Allocation(s.Node, s.Allocation); !order.Stop {
		order.Stop, order.Index = true, tx.Draft.Index()
		tx.Draft.Put(&order)
		s.Message = planning.Clip("stopping: " + cause)
	}
}

// allocate puts a pod step that has reached the head of its queue on a node.
func (tx *txn) allocate(s *structs.Step, node *structs.Node, wanted structs.Resources) {
	tx.expire(s)
	if tx.haltOf(s) != nil {
		return
	}
	place := s.Place
	tx.dequeue(s)
	claims, pin, err := tx.pinOf(s)
	if err != nil {
		tx.failToPlace(s, err)
		return
	}
	if pin != nil && pin.Node != node.ID {
		// Another task has bound one of its claims since it was queued.
		demand := place.Queue.Demand()
		demand.Pin = pin
		tx.queueForNode(s, demand)
		return
	}
	tx.Cluster.LastAllocation = max(tx.Cluster.LastAllocation+1, structs.AllocationID(tx.Now.Std().UnixMicro()))
	s.Allocation, s.Node, s.NodeName, s.Message = tx.Cluster.LastAllocation, node.ID, node.Name, ""
	bound := tx.bindClaims(s, claims)
	devices := placement.FreeDevices(tx.Draft.Reader, node.ID, wanted)
	task, err := tx.eval().Task(s, devices)
	if err != nil {
		s.Allocation, s.Node, s.NodeName = 0, "", ""
		tx.failToPlace(s, err)
		return
	}
	needs := tx.needsOf(task)
	if !node.Offers().Has(needs) {
		s.Allocation, s.Node, s.NodeName = 0, "", ""
		for _, claim := range bound {
			tx.Draft.Delete(claim)
		}
		tx.requeue(s, *place, needs)
		return
	}
	tx.result.Waits.ForNodes = append(tx.result.Waits.ForNodes, tx.Now.Sub(place.Since))
	s.Fingerprint = tx.eval().Fingerprint(s)
	allocation := &structs.Allocation{
		ID: s.Allocation, Node: node.ID, Workflow: tx.header.ID, Step: s.Seq, Task: task, Index: tx.Draft.Index(),
		Needs: needs, Resources: wanted, Devices: devices,
	}
	tx.Draft.Put(allocation)
	tx.nodes.Count(allocation, 1)
}

// failToPlace ends a pod step that has left its queue without a node.
func (tx *txn) failToPlace(s *structs.Step, err error) {
	if s.Serving {
		tx.daemonEnded(s, structs.PhaseError, err.Error())
	} else {
		tx.finish(s, structs.PhaseError, err.Error())
	}
}

func drainMessage(s *structs.Step) string { return "its node " + s.NodeName + " was drained" }

// EvictTask tells a task to stop because its node is drained, and reports whether it did.
func (p *pass) EvictTask(allocation *structs.Allocation) bool {
	return p.transact(allocation.Workflow, func(tx *txn) {
		s := tx.edit(allocation.Step)
		tx.stopTask(s, drainMessage(s))
	})
}

// placeTask is how placement gives a waiting task its node.
func (p *pass) placeTask(waiter *structs.Waiter, node *structs.Node, wanted structs.Resources) {
	placed := false
	if !p.transact(waiter.Workflow, func(tx *txn) {
		s := tx.edit(waiter.Step)
		tx.allocate(s, node, wanted)
		tx.visit(s)
		placed = s.Allocation != 0
	}) {
		p.Draft.Delete(waiter) // a workflow that cannot even be ended must not block the queue
	}
	if !placed {
		locking.GrantLater(p.Context) // its end, or that of the steps above it, may have released locks
	}
}

// A task is queued with what it needs of a driver. The rest of its needs show only in the rendered task, so a step
// that turns out to need more than its node offers goes back to wait for that, in the same place.

// needsOf is nothing under Local, whose one node refuses at once what no other will come to run.
func (tx *txn) needsOf(task *structs.Task) structs.Abilities {
	if tx.Local != nil {
		return 0
	}
	return task.Needs()
}

// requeue puts a step back in the place that it has just left, among the tasks that have these needs.
func (tx *txn) requeue(s *structs.Step, place structs.Waiter, needs structs.Abilities) {
	demand := place.Queue.Demand()
	demand.Needs = needs
	place.Queue, s.Message = demand.Queue(), tx.unmet(demand)
	s.Place = &place
	tx.Draft.Put(s.Place)
	tx.nodeQueues.Touch(place.Queue)
	tx.countWaiter(s, 1)
}

// unmet is the message of a step that is being queued. It is dated, since a node that joins rewrites no waiting step.
// `weir why` has the present cause.
func (tx *txn) unmet(demand *structs.Demand) string {
	if lack := fit.Unmet(demand, state.All[*structs.Node](tx.Draft.Reader)); lack != "" {
		return planning.Clip("when queued: " + lack)
	}
	return ""
}
