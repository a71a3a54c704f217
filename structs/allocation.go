package structs

import (
	"strconv"
	"time"
)

// AllocationID identifies an allocation and is its fencing token. IDs rise, and start from the clock,
// so that not even a cluster that has lost its state reuses one.
type AllocationID uint64

func (id AllocationID) String() string { return strconv.FormatUint(uint64(id), 10) }

// Allocation is one live attempt to run a step's task on a node. The row is deleted when the node reports
// the task's end; the step's Execution keeps the record.
type Allocation struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	ID       AllocationID
	Node     NodeID
	Workflow WorkflowID
	Step     Seq
	// Task lacks the shared texts that Cuts name, until Joined puts them back.
	Task *Task
	Cuts []Cut
	// Namespace is the workflow's, whose share of the node's disk budget the task's files use. It is empty in format 1.
	Namespace string
	// Needs are the abilities for which its node was chosen.
	Needs Abilities
	// Resources are what it has reserved. Devices gives, for each kind of device, the indexes of those that it may use.
	Resources Resources
	Devices   map[string][]int
	// Daemon is set if the task is one. Near are the daemons on this node whose addresses it was given.
	Daemon bool
	Near   []Seq
	// Ports are those that it takes of the node's network: its own, and those of Near, so that no stranger gets them while it runs.
	Ports []Ports
	// Round and FailedStarts are those of its Waiter, which the task gets back if it never starts.
	Round        uint64
	FailedStarts *FailedStarts
	// Stop orders the node to end the task, or never to start it. Either way the node reports its end.
	Stop bool
	// Index is the last plan that changed this row.
	Index Index
	// Restored marks an allocation that came from a backup. It may have run since the backup was taken, so it is never started.
	Restored bool
}

// leaseMargin is the time allowed for killing a task whose lease has lapsed.
const leaseMargin = time.Second

// LapsesAfter returns how long the node must have been silent for a leased task to be certainly dead, or zero without a lease.
// It adds 2% for clocks that run at different rates.
func (a *Allocation) LapsesAfter() time.Duration {
	if a.Task == nil || a.Task.Lease == 0 {
		return 0
	}
	const century = 100 * 365 * 24 * time.Hour
	wait := min(a.Task.Lease, century) + min(a.Task.Grace, century)
	return wait + wait/50 + leaseMargin
}

func AllocationKey(node NodeID, id AllocationID) string {
	return string(newKey().text(string(node)).number(uint64(id)))
}

func (*Allocation) Table() Table  { return TableAllocations }
func (a *Allocation) Key() string { return AllocationKey(a.Node, a.ID) }

// Cleanup orders a node to remove all that it keeps of some finished allocations. It stays until the node confirms it.
type Cleanup struct {
	Node NodeID
	ID   uint64
	// Workflow, unless zero, waits for this order. Its Cleaning counts the allocations, and its Collecting the artifacts.
	Workflow    WorkflowID
	Allocations []AllocationID
	// Artifacts are to be deleted, from the node or from a repository. Claims are volumes whose folders the node is to remove.
	Artifacts []ArtifactOrder
	Claims    []string
	// Step saved the artifacts in the allocation Saver. It shows how their deletion went, unless it has been retried since.
	Step  Seq
	Saver AllocationID
	// Move, if set, ends the node's part in a move of files.
	Move *MoveEnd `codec:",omitempty"`
	// Index is the plan that gave the order, or zero while it is held back.
	Index Index
}

// HeldBack reports whether the order is kept out of the node's feed, because the node's files are being copied.
func (c *Cleanup) HeldBack() bool { return c.Index == 0 }

// RemovesFiles reports whether the order is about files on the node, and not about an object in a repository.
func (c *Cleanup) RemovesFiles() bool { return len(c.Artifacts) == 0 || c.Artifacts[0].Held != nil }

func (*Cleanup) Table() Table  { return TableCleanups }
func (c *Cleanup) Key() string { return string(newKey().text(string(c.Node)).number(c.ID)) }

// Collection says when artifactGC deletes an artifact.
type Collection uint8

// The collections, in the order in which they fall due.
const (
	CollectNever Collection = iota
	CollectOnCompletion
	CollectOnDeletion
)

// Disposal schedules an artifact's deletion for when a workflow finishes or is deleted. It then becomes a Cleanup.
type Disposal struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Workflow WorkflowID
	When     Collection
	// Allocation saved the artifact on Node. Step is zero if another workflow saved it.
	Allocation AllocationID
	Node       NodeID
	Step       Seq
	Artifact   Artifact
}

func (*Disposal) Table() Table { return TableDisposals }
func (d *Disposal) Key() string {
	return string(newKey().number(uint64(d.Workflow)).number(uint64(d.When)).number(uint64(d.Allocation)).text(d.Artifact.Name))
}
