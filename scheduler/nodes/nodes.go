// Package nodes keeps the nodes' rows as nodes register, leave, fall silent, and are drained or purged, and moves the files of the drained.
// Start with Registry. What those events do to tasks is left to the step machine, behind Workflows.
package nodes

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Workflows is what a Registry needs of the step machine.
type Workflows interface {
	// FailTask ends a task as Error, without waiting for its node.
	FailTask(allocation *structs.Allocation, cause string)
	// EvictTask tells a task to stop because of a drain, and reports whether it did.
	EvictTask(*structs.Allocation) bool
	// SendCleanup numbers a clean-up and stores it for its node. It reports false if the node has been purged.
	SendCleanup(*structs.Cleanup) bool
	// AbandonCleanup closes a clean-up that its node will never confirm.
	AbandonCleanup(*structs.Cleanup)
	// Unpin deals with the waiting tasks that are pinned to a node which is purged or has handed over its claims,
	// and reports whether the plan had room for all.
	Unpin(structs.NodeID) bool
	// Unbar deals with the waiting tasks that are barred from all the nodes that are left, and reports whether the plan had room for all.
	Unbar() bool
}

// Registry changes the nodes' rows during one pass.
type Registry struct {
	*planning.Context
	Workflows Workflows
}

// Register connects a node, and so ends any sweep of it. The allocations that the sweep has not reached stay live.
// If the node still runs one that was given up, it is settling until that has stopped.
func (r Registry) Register(e msg.RegisterEvent) msg.Outcome {
	given := &e.Node
	node := *cmp.Or(r.Draft.Node(given.ID), &structs.Node{ID: given.ID})
	if !slices.Equal(node.Drivers, given.Drivers) {
		node.Images = nil // Each driver has its own.
	}
	node.Name, node.Labels, node.Drivers = given.Name, given.Labels, given.Drivers
	node.MaxTasks, node.Taints, node.Capacity = given.MaxTasks, given.Taints, given.Capacity
	node.Version, node.Abilities, node.Supervisors = given.Version, given.Abilities, given.Supervisors
	node.TaskAddress = given.TaskAddress
	r.setProblems(&node, given.Problems)
	node.Registered, node.Silence, node.Purging = r.Draft.Index(), 0, false
	status := structs.NodeReady
	if slices.ContainsFunc(e.Running, func(id structs.AllocationID) bool { return r.Draft.Allocation(node.ID, id) == nil }) {
		status = structs.NodeSettling
	}
	r.setStatus(&node, status)
	r.Cluster.Moving, r.Cluster.Unpinning = true, true
	return r.put(&node)
}

// Leave marks a node whose agent has stopped. A lost node stays lost, since Sweep may still be giving up its allocations.
func (r Registry) Leave(e msg.LeaveEvent) msg.Outcome {
	if known := r.Draft.Node(e.Node); known != nil && known.Status != structs.NodeLost && known.Status != structs.NodeLeft {
		node := *known
		r.setStatus(&node, structs.NodeLeft)
		r.Draft.Put(&node)
		r.Cluster.LostNodes = true
	}
	return msg.Outcome{}
}

// Silence records how long the leader has not heard from a node, unless the node has registered again since.
func (r Registry) Silence(e msg.SilenceEvent) msg.Outcome {
	known := r.Draft.Node(e.Node)
	if known == nil || known.Registered != e.Registered {
		return msg.Outcome{}
	}
	node := *known
	node.Silence = max(node.Silence, e.For)
	if e.Lost {
		r.setStatus(&node, structs.NodeLost)
	} else if node.Connected() {
		r.setStatus(&node, structs.NodeDisconnected)
	}
	if node.Status != known.Status || node.Silence != known.Silence {
		r.Draft.Put(&node)
		r.Cluster.LostNodes = true
	}
	return msg.Outcome{}
}

// Purge marks a node that is not connected, so that Sweep removes it.
func (r Registry) Purge(e msg.PurgeEvent) msg.Outcome {
	known, err := r.Draft.FindNode(e.Node, func(n *structs.Node) bool { return !n.Connected() })
	if err != nil {
		return msg.Outcome{Err: err}
	}
	if known.Connected() {
		return planning.Refuse(msg.CodeConflict,
			"node %s is %s, and only one that is not connected can be purged: stop its agent first", known.Name, known.Status)
	}
	node := *known
	node.Purging = true
	r.Cluster.LostNodes, r.Cluster.Moving = true, true
	return r.put(&node)
}

// Drain replaces any earlier drain of a node, with its deadline and its receiver. A task that has been told to stop still stops.
func (r Registry) Drain(e msg.DrainEvent) msg.Outcome {
	switch {
	case e.Deadline != nil && e.Undo:
		return planning.Refuse(msg.CodeInvalid, "undoing a drain takes no deadline")
	case e.Deadline != nil && *e.Deadline < 0:
		return planning.Refuse(msg.CodeInvalid, "a drain's deadline cannot be negative, as %s is", *e.Deadline)
	case e.To != "" && !e.Move:
		return planning.Refuse(msg.CodeInvalid, "only a drain that moves the node's files takes a receiver")
	}
	known, err := r.Draft.FindNode(e.Node, (*structs.Node).Connected)
	if err != nil {
		return msg.Outcome{Err: err}
	}
	to, err := r.findReceiver(known, e.To)
	if err != nil {
		return msg.Outcome{Err: err}
	}
	r.Draft.Delete(known.DrainTimer())
	node := *known
	node.Draining, node.DrainBy = !e.Undo, 0
	node.MoveFiles, node.MoveTo = e.Move && !e.Undo, to
	if !node.MoveFiles && !node.Move.Active() {
		node.Move = nil
	} else {
		// Each drain tries the receivers afresh.
		node.Move = new(*cmp.Or(node.Move, &structs.Move{Stage: structs.MoveWaiting}))
		node.Move.Tried, node.Move.Failure, node.Move.Shortfalls = nil, "", e.Shortfalls
	}
	r.Cluster.Moving, r.Cluster.Unpinning = true, true
	if e.Deadline != nil {
		r.setDeadline(&node, *e.Deadline)
	}
	return r.put(&node)
}

func (r Registry) setDeadline(node *structs.Node, after time.Duration) {
	node.DrainBy = r.Now.Add(after)
	timer := node.DrainTimer()
	timer.Set = r.Now
	r.Draft.Put(timer)
}

// MoveDeadline moves the end of a drain along with the clock.
func (r Registry) MoveDeadline(timer *structs.Timer, by time.Duration) {
	node := *r.Draft.Node(timer.Node)
	r.Draft.Delete(timer)
	r.setDeadline(&node, timer.At.Add(by).Sub(r.Now))
	r.Draft.Put(&node)
}

// Evict tells a node's tasks to stop when the timer of its drain fires. If the plan fills up first, it puts the timer back.
func (r Registry) Evict(timer *structs.Timer) {
	for _, allocation := range slices.Collect(r.Draft.Allocations(timer.Node)) {
		if allocation.Stop {
			continue
		}
		if told := r.Workflows.EvictTask(allocation); told && r.Spent() {
			r.Draft.Put(timer)
			return
		}
	}
}

// Count adds an allocation to what its node has in use, or with -1 takes it away.
func (r Registry) Count(allocation *structs.Allocation, n int) {
	node := *r.Draft.Node(allocation.Node)
	node.Count(allocation, n)
	r.Cluster.Moving = r.Cluster.Moving || (node.MoveFiles && node.Tasks == 0)
	r.Cluster.LostNodes = r.Cluster.LostNodes || node.Absent()
	r.Draft.Put(&node)
}

func (r Registry) setStatus(node *structs.Node, status structs.NodeStatus) {
	if node.Status != status {
		node.Status, node.Since = status, r.Now
		r.Cluster.Moving, r.Cluster.Unpinning = true, true
	}
}

// put stores a node, and returns the answer to the write that changed it.
func (r Registry) put(node *structs.Node) msg.Outcome {
	r.Draft.Put(node)
	return msg.Outcome{Receipt: structs.Receipt{Node: node}}
}

// Sweep fails the tasks that silent and purged nodes have forfeited, and removes the purged nodes. It may take many plans.
// It goes only by what the nodes' rows say now, so a node that registers meanwhile keeps its remaining tasks.
func (r Registry) Sweep() {
	if !r.Cluster.LostNodes {
		return
	}
	for _, node := range slices.Collect(state.All[*structs.Node](r.Draft.Reader)) {
		if node.Connected() {
			continue
		}
		hasRoom := r.failForfeited(node)
		if hasRoom && node.Purging {
			hasRoom = r.remove(node.ID)
		}
		if !hasRoom {
			r.More = true
			return
		}
	}
	// Only now is it known which nodes have no tasks left. The next pass removes those that are marked.
	if unfinished := r.purgeExcess() || !r.Workflows.Unbar(); unfinished {
		r.More = true
	} else {
		r.Cluster.LostNodes = false
	}
}

// failForfeited fails the tasks that a node has been silent too long to keep, and reports whether the plan had room for all.
func (r Registry) failForfeited(node *structs.Node) bool {
	for _, allocation := range slices.Collect(r.Draft.Allocations(node.ID)) {
		if cause := node.Forfeits(allocation); cause != "" {
			r.Workflows.FailTask(allocation, cause)
			if r.Spent() {
				return false
			}
		}
	}
	return true
}

// remove deletes a purged node after all that waits for it, and reports whether the plan has room left.
func (r Registry) remove(id structs.NodeID) bool {
	if node := r.Draft.Node(id); node.Move.Active() || node.Receiving != "" {
		return false // AdvanceMoves ends its copy first.
	}
	if done := r.Workflows.Unpin(id); !done {
		return false
	}
	cleanups := r.Draft.Cleanups(id)
	for cleanup := state.First(cleanups); cleanup != nil; cleanup = state.First(cleanups) {
		r.Workflows.AbandonCleanup(cleanup)
		if r.Spent() {
			return false
		}
	}
	if node := r.Draft.Node(id); node.Tasks == 0 {
		r.Draft.Delete(node.DrainTimer(), node)
		r.SweepKeysLater()
	}
	return !r.Spent()
}
