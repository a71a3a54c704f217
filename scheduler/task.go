package scheduler

import (
	"strings"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/scheduler/locking"
	"github.com/weirflow/weir/scheduler/placement"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// A step of KindPod runs a task. This file takes it from its queue to a node, and reports.go from there to its end.

// These are Argo's messages, which retry expressions match on.
const (
	podDeadlineMessage  = "Pod was active on the node longer than the specified deadline"
	stepDeadlineMessage = "Step exceeded its deadline"
)

// startTimeouts sets a task's deadlines, which count from when its step was revealed, and returns what it asks of a node.
func (tx *txn) startTimeouts(s *structs.Step) (*structs.Demand, error) {
	needs, err := tx.eval().Needs(s)
	if err != nil {
		return nil, err
	}
	if needs.Timeout > 0 {
		s.PendingDeadline = tx.Draft.EndOf(s.StartedAt, needs.Timeout)
		shortenDeadline(s, s.PendingDeadline, podDeadlineMessage)
	}
	if needs.PendingTimeout > 0 {
		s.PendingDeadline = structs.Earliest(s.PendingDeadline, tx.Draft.EndOf(s.StartedAt, needs.PendingTimeout))
	}
	s.ActiveFor = needs.ActiveFor
	tx.relaxIfLocal(&needs.Demand)
	return &needs.Demand, placement.CheckDevices(needs.Demand.Resources)
}

// queueTask works out what a task asks of a node, and queues it for one. earlier is as in queueForNode.
func (tx *txn) queueTask(s *structs.Step, earlier *structs.Waiter) error {
	demand, err := tx.startTimeouts(s)
	if err == nil {
		s.Members, err = tx.eval().Members(s)
	}
	if err != nil {
		return err
	}
	return tx.queueForNode(s, demand, earlier)
}

// queueForNode queues a task, pinned to the node of its claims or its daemons if they have one.
// earlier is its last place in a queue, or nil. A task that a node has failed to start keeps that rank.
func (tx *txn) queueForNode(s *structs.Step, demand *structs.Demand, earlier *structs.Waiter) (err error) {
	_, demand.Pin, err = tx.claimsOf(s)
	if err == nil {
		_, err = tx.followDaemons(s, demand)
	}
	if err != nil {
		return err
	}
	tx.yieldSlot(s, demand)
	place := structs.Waiter{Priority: tx.header.Priority, Image: tx.eval().ImageKey(s)}
	if earlier != nil && earlier.FailedStarts != nil {
		place.Round, place.FailedStarts = earlier.Round, earlier.FailedStarts
	} else {
		// Each task of a workflow goes in a later round than the last, so that workflows take turns.
		tx.header.Round = max(tx.header.Round, tx.Cluster.Round) + 1
		place.Round = tx.header.Round
	}
	place.Queue = tx.chooseQueue(s, demand, place.FailedStarts)
	tx.enqueue(s, place)
	return nil
}

// chooseQueue completes a task's demand, says in its message if no node meets that, and returns its queue.
func (tx *txn) chooseQueue(s *structs.Step, demand *structs.Demand, starts *structs.FailedStarts) structs.Queue {
	demand.Barred = nil
	s.Message = tx.unmetMessage(demand)
	tx.steer(s, demand, starts)
	return demand.Queue()
}

// requeue puts a dequeued step in the queue of the tasks that need these abilities. The step keeps its old rank.
func (tx *txn) requeue(s *structs.Step, place structs.Waiter, needs structs.Abilities) {
	demand := place.Queue.Demand()
	demand.Needs = needs
	place.Queue = tx.chooseQueue(s, demand, place.FailedStarts)
	tx.takePlace(s, place)
}

// unmetMessage says what no node offers of a demand, if anything. It says "when queued" because a node that joins
// rewrites no waiting step. `weir why` has the present cause.
func (tx *txn) unmetMessage(demand *structs.Demand) string {
	if lack := fit.Unmet(demand, state.All[*structs.Node](tx.Draft.Reader)); lack != "" {
		return planning.Clip("when queued: " + lack)
	}
	return ""
}

// advanceTask acts on a halt. A task that has a node is only told to stop: it keeps all that it holds
// until the node reports that it is gone.
func (tx *txn) advanceTask(s *structs.Step, halt *structs.Halt) {
	if halt != nil && s.Allocation == 0 {
		tx.cancel(s, halt)
	} else if halt != nil && halt.Mode >= structs.HaltStop {
		tx.stopTask(s, halt.Message)
	}
}

func (tx *txn) stopTask(s *structs.Step, cause string) {
	if allocation := *tx.Draft.Allocation(s.Node, s.Allocation); !allocation.Stop {
		allocation.Stop, allocation.Index = true, tx.Draft.Index()
		tx.Draft.Put(&allocation)
		s.Message = planning.Clip("stopping: " + cause)
	}
}

// EvictTask tells a task to stop because its node is drained, and reports whether it did.
func (p *pass) EvictTask(allocation *structs.Allocation) bool {
	return p.transact(allocation.Workflow, func(tx *txn) {
		s := tx.edit(allocation.Step)
		tx.stopTask(s, drainMessage(s))
	})
}

func drainMessage(s *structs.Step) string { return "its node " + s.NodeName + " was drained" }

// placeTask is called by placement for a waiting task and the node that it has chosen.
func (p *pass) placeTask(waiter *structs.Waiter, node *structs.Node, wanted structs.Resources) {
	placed := false
	p.serveWaiter(waiter, func(tx *txn, s *structs.Step) {
		tx.expireDeadlines(s)
		if tx.haltOf(s) == nil {
			if err := tx.allocate(s, node, wanted); err != nil {
				tx.failUnplaced(s, err)
			}
		}
		tx.visit(s)
		placed = s.Allocation != 0
	})
	if !placed {
		locking.GrantLater(p.Context) // Its end, or that of the steps above it, may have released locks.
	}
}

// allocate renders a step's task and puts it on a node. If the node turns out not to suit it, it goes back to a queue.
func (tx *txn) allocate(s *structs.Step, node *structs.Node, wanted structs.Resources) error {
	place := s.Waiter
	tx.dequeue(s)
	claims, pin, err := tx.claimsOf(s)
	if err != nil {
		return err
	}
	if pin != nil && pin.Node != node.ID {
		return tx.queueForNode(s, place.Queue.Demand(), place) // Another task has bound one of its claims since it was queued.
	}
	var demand structs.Demand
	var daemons []*structs.Step
	if tx.eval().Program.HasDaemons || strings.Contains(place.Queue.Name, `"ports"`) { // This spares most tasks the decoding.
		demand = *place.Queue.Demand()
		demand.Pin = pin
		if daemons, err = tx.followDaemons(s, &demand); err != nil {
			return err
		}
		if !fit.Suits(&demand, node) || !fit.Takes(&demand, node) || !fit.HasRoom(&demand, node) {
			return tx.queueForNode(s, &demand, place) // A daemon has changed since it was queued.
		}
	}
	tx.Cluster.LastAllocation = max(tx.Cluster.LastAllocation+1, structs.AllocationID(tx.Now.Std().UnixMicro()))
	s.Allocation, s.Node, s.NodeName, s.Message = tx.Cluster.LastAllocation, node.ID, node.Name, ""
	newlyBound := tx.bindClaims(s, claims)
	devices := placement.FreeDevices(tx.Draft.Reader, node.ID, wanted)
	task, err := tx.eval().Task(s, devices)
	if err != nil {
		s.Allocation, s.Node, s.NodeName = 0, "", ""
		return err
	}
	// A task is queued with what it needs of a driver. Its other needs show only now.
	needs := task.Needs()
	if tx.Local != nil {
		needs = 0 // relaxIfLocal says why.
	}
	if !node.Offers().Has(needs) {
		s.Allocation, s.Node, s.NodeName = 0, "", ""
		tx.Draft.Delete(newlyBound...)
		tx.requeue(s, *place, needs)
		tx.Cluster.Unpinning = tx.Cluster.Unpinning || tx.Draft.HasStalePin(s.Waiter)
		return nil
	}
	tx.result.Waits.ForNodes = append(tx.result.Waits.ForNodes, tx.Now.Sub(place.Since))
	s.Fingerprint, s.NotBefore = tx.eval().Fingerprint(s), 0
	allocation := &structs.Allocation{
		ID: s.Allocation, Node: node.ID, Workflow: tx.header.ID, Step: s.Seq, Index: tx.Draft.Index(),
		Namespace: tx.header.Namespace, Needs: needs, Resources: wanted, Devices: devices, Round: place.Round, FailedStarts: place.FailedStarts,
	}
	allocation.Daemon = task.Daemon
	tx.holdAddresses(s, allocation, task, &demand, daemons)
	if task.HostNetwork && node.Abilities == 0 && task.Needs().InImages() {
		addNote(s, "hostNetwork is ignored, since the node has not been upgraded")
	}
	tx.eval().Share(allocation, task)
	tx.Draft.Put(allocation)
	tx.nodes.Count(allocation, 1)
	tx.countMounts(s, allocation, 1)
	return nil
}

// failUnplaced ends a task, or a daemon that was to start again, that cannot be given a node.
func (tx *txn) failUnplaced(s *structs.Step, err error) {
	if s.Serving {
		tx.daemonEnded(s, structs.PhaseError, err.Error())
	} else {
		tx.finishWithError(s, err)
	}
}
