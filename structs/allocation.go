package structs

import (
	"strconv"
	"time"
)

// AllocationID identifies an allocation and is its fencing token. IDs rise, and start from the clock,
// so that not even a cluster that has lost its state reuses one.
type AllocationID uint64

func (id AllocationID) String() string { return strconv.FormatUint(uint64(id), 10) }

// Allocation is one live attempt to run a step's task on a node. The row goes when the end is reported;
// the step's Execution is the record that stays.
type Allocation struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	ID       AllocationID
	Node     NodeID
	Workflow WorkflowID
	Step     Seq
	Task     *Task
	// Needs are the abilities for which its node was chosen.
	Needs Abilities
	// Resources are what it has reserved. Devices are its own indexes of those that are neither CPU nor memory.
	Resources Resources
	Devices   map[string][]int
	// Stop orders the node to end the task, or never to start it. Either way the node reports its end.
	Stop bool
	// Index is the last plan that changed the order.
	Index Index
	// Restored marks one that came back with a backup. It may have run since, so it is never started.
	Restored bool
}

// leaseMargin covers the kill itself. A further fiftieth covers clocks that run at different rates.
const leaseMargin = time.Second

// LapsesAfter is the silence of its node after which a leased task is certain to be gone. It is zero without a lease.
func (a *Allocation) LapsesAfter() time.Duration {
	if a.Task == nil || a.Task.Lease == 0 {
		return 0
	}
	const century = 100 * 365 * 24 * time.Hour
	wait := min(a.Task.Lease, century) + min(a.Task.Grace, century)
	return wait + wait/50 + leaseMargin
}

// AllocationKey is the key of an allocation.
func AllocationKey(node NodeID, id AllocationID) string {
	return string(newKey().text(string(node)).number(uint64(id)))
}

func (*Allocation) Table() Table  { return TableAllocations }
func (a *Allocation) Key() string { return AllocationKey(a.Node, a.ID) }
