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
func (r *run) startClocks(s *structs.Step) (*structs.Demand, error) {
	needs, err := r.eval().Needs(s)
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
	r.relax(&needs.Demand)
	return &needs.Demand, placement.CheckDevices(needs.Demand.Resources)
}

func (r *run) openPod(s *structs.Step) error {
	s.Phase = structs.PhasePending
	return r.queuePod(s)
}

// queuePod queues a pod step for a node.
func (r *run) queuePod(s *structs.Step) error {
	demand, err := r.startClocks(s)
	if err == nil {
		s.Members, err = r.eval().Members(s)
	}
	if err == nil {
		_, demand.Pin, err = r.pinOf(s)
	}
	if err == nil {
		r.queueForNode(s, demand)
	}
	return err
}

func (r *run) queueForNode(s *structs.Step, demand *structs.Demand) {
	s.Message = r.unmet(demand)
	r.header.Round = max(r.header.Round, r.Cluster.Round) + 1
	r.enqueue(s, structs.Waiter{Queue: demand.Queue(), Priority: r.header.Priority, Round: r.header.Round})
}

// advancePod acts on a halt. A task that has a node is only told to stop: it keeps all that it holds
// until the node reports that it is gone.
func (r *run) advancePod(s *structs.Step, halt *structs.Halt) {
	switch {
	case halt == nil:
	case s.Allocation == 0:
		r.withhold(s, halt)
	case halt.Mode >= structs.HaltStop:
		r.stopTask(s, halt.Message)
	}
}

func (r *run) stopTask(s *structs.Step, cause string) {
	if order := *r.Draft.Allocation(s.Node, s.Allocation); !order.Stop {
		order.Stop, order.Index = true, r.Draft.Index()
		r.Draft.Put(&order)
		s.Message = planning.Clip("stopping: " + cause)
	}
}

// allocate puts a pod step that has reached the head of its queue on a node.
func (r *run) allocate(s *structs.Step, node *structs.Node, wanted structs.Resources) {
	r.expire(s)
	if r.haltOf(s) != nil {
		return
	}
	place := s.Place
	r.dequeue(s)
	claims, pin, err := r.pinOf(s)
	if err != nil {
		r.failToPlace(s, err)
		return
	}
	if pin != nil && pin.Node != node.ID {
		// Another task has bound one of its claims since it was queued.
		demand := place.Queue.Demand()
		demand.Pin = pin
		r.queueForNode(s, demand)
		return
	}
	r.Cluster.LastAllocation = max(r.Cluster.LastAllocation+1, structs.AllocationID(r.Now.Std().UnixMicro()))
	s.Allocation, s.Node, s.NodeName, s.Message = r.Cluster.LastAllocation, node.ID, node.Name, ""
	bound := r.bindClaims(s, claims)
	devices := placement.FreeDevices(r.Draft.Reader, node.ID, wanted)
	task, err := r.eval().Task(s, devices)
	if err != nil {
		s.Allocation, s.Node, s.NodeName = 0, "", ""
		r.failToPlace(s, err)
		return
	}
	needs := r.needsOf(task)
	if !node.Offers().Has(needs) {
		s.Allocation, s.Node, s.NodeName = 0, "", ""
		for _, claim := range bound {
			r.Draft.Delete(claim)
		}
		r.requeue(s, *place, needs)
		return
	}
	r.result.Waits.ForNodes = append(r.result.Waits.ForNodes, r.Now.Sub(place.Since))
	s.Fingerprint = r.eval().Fingerprint(s)
	allocation := &structs.Allocation{
		ID: s.Allocation, Node: node.ID, Workflow: r.header.ID, Step: s.Seq, Task: task, Index: r.Draft.Index(),
		Needs: needs, Resources: wanted, Devices: devices,
	}
	r.Draft.Put(allocation)
	r.nodes.Count(allocation, 1)
}

// failToPlace ends a pod step that has left its queue without a node.
func (r *run) failToPlace(s *structs.Step, err error) {
	if s.Serving {
		r.daemonEnded(s, structs.PhaseError, err.Error())
	} else {
		r.finish(s, structs.PhaseError, err.Error())
	}
}

func drainMessage(s *structs.Step) string { return "its node " + s.NodeName + " was drained" }

// EvictTask tells a task to stop because its node is drained, and reports whether it did.
func (p *pass) EvictTask(allocation *structs.Allocation) bool {
	return p.change(allocation.Workflow, func(r *run) {
		s := r.step(allocation.Step)
		r.stopTask(s, drainMessage(s))
	})
}

// placeTask is how placement gives a waiting task its node.
func (p *pass) placeTask(waiter *structs.Waiter, node *structs.Node, wanted structs.Resources) {
	placed := false
	if !p.change(waiter.Workflow, func(r *run) {
		s := r.step(waiter.Step)
		r.allocate(s, node, wanted)
		r.visit(s)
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
func (r *run) needsOf(task *structs.Task) structs.Abilities {
	if r.Local != nil {
		return 0
	}
	return task.Needs()
}

// requeue puts a step back in the place that it has just left, among the tasks that have these needs.
func (r *run) requeue(s *structs.Step, place structs.Waiter, needs structs.Abilities) {
	demand := place.Queue.Demand()
	demand.Needs = needs
	place.Queue, s.Message = demand.Queue(), r.unmet(demand)
	s.Place = &place
	r.Draft.Put(s.Place)
	r.lines.Touch(place.Queue)
	r.countWaiter(s, 1)
}

// unmet is the message of a step that is being queued. It is dated, since a node that joins rewrites no waiting step.
// `weir why` has the present cause.
func (r *run) unmet(demand *structs.Demand) string {
	if lack := fit.Unmet(demand, state.All[*structs.Node](r.Draft.Reader)); lack != "" {
		return planning.Clip("when queued: " + lack)
	}
	return ""
}
