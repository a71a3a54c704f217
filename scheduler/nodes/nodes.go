package nodes

import (
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Workflows is what a Registry needs of the step machine.
type Workflows interface {
	// FailTask ends a task as Error, without waiting for its node.
	FailTask(allocation *structs.Allocation, cause string)
	// EvictTask tells a task to stop because of a drain, and reports whether it did.
	EvictTask(*structs.Allocation) bool
	// AbandonCleanup closes a clean-up that its node will never confirm.
	AbandonCleanup(*structs.Cleanup)
	// Unpin deals with the tasks that can run only on a purged node, and reports whether the plan had room for that.
	Unpin(structs.NodeID) bool
}

// Registry changes the nodes' rows during one pass.
type Registry struct {
	*planning.Context
	Workflows Workflows
}

// Register ends a node's silence, and with it any sweep: what was not given up yet stays live,
// and what was keeps the node settling for as long as it runs.
func (p Registry) Register(e msg.RegisterEvent) msg.Outcome {
	given := &e.Node
	node := structs.Node{ID: given.ID}
	if known := p.Draft.Node(given.ID); known != nil {
		node = *known
	}
	node.Name, node.Labels, node.Drivers = given.Name, given.Labels, given.Drivers
	node.MaxTasks, node.Taints, node.Capacity = given.MaxTasks, given.Taints, given.Capacity
	node.Version, node.Abilities, node.Supervisors = given.Version, given.Abilities, given.Supervisors
	node.Registered, node.Silence, node.Purging = p.Draft.Index(), 0, false
	if slices.ContainsFunc(e.Running, func(id structs.AllocationID) bool { return p.Draft.Allocation(node.ID, id) == nil }) {
		p.setStatus(&node, structs.NodeSettling)
	} else {
		p.setStatus(&node, structs.NodeReady)
	}
	return p.putNode(&node)
}

// Leave does not bring back a lost node, whose allocations may still be being given up.
func (p Registry) Leave(e msg.LeaveEvent) msg.Outcome {
	if known := p.Draft.Node(e.Node); known != nil && known.Status != structs.NodeLost && known.Status != structs.NodeLeft {
		node := *known
		p.setStatus(&node, structs.NodeLeft)
		p.Draft.Put(&node)
	}
	return msg.Outcome{}
}

func (p Registry) Silence(e msg.SilenceEvent) msg.Outcome {
	known := p.Draft.Node(e.Node)
	if known == nil || known.Registered != e.Registered {
		return msg.Outcome{}
	}
	node := *known
	node.Silence = max(node.Silence, e.For)
	if e.Lost {
		p.setStatus(&node, structs.NodeLost)
	} else if node.Connected() {
		p.setStatus(&node, structs.NodeDisconnected)
	}
	if node.Status != known.Status || node.Silence != known.Silence {
		p.Draft.Put(&node)
		p.Cluster.LostNodes = true
	}
	return msg.Outcome{}
}

func (p Registry) Purge(e msg.PurgeEvent) msg.Outcome {
	known, err := p.Draft.FindNode(e.Node, func(n *structs.Node) bool { return !n.Connected() })
	if err != nil {
		return msg.Outcome{Err: err}
	}
	if known.Connected() {
		return planning.Refuse(msg.CodeConflict, "node %s is %s, and only one that is not connected can be purged: stop its agent first", known.Name, known.Status)
	}
	node := *known
	node.Purging, p.Cluster.LostNodes = true, true
	return p.putNode(&node)
}

func (p Registry) setStatus(node *structs.Node, status structs.NodeStatus) {
	if node.Status != status {
		node.Status, node.Since = status, p.Now
	}
}

// putNode stores a node and answers the write that changed it.
func (p Registry) putNode(node *structs.Node) msg.Outcome {
	p.Draft.Put(node)
	return msg.Outcome{Receipt: structs.Receipt{Node: node}}
}

// Count adds an allocation to its node's Tasks and Used, or with -1 takes it away.
func (p Registry) Count(allocation *structs.Allocation, n int) {
	node := *p.Draft.Node(allocation.Node)
	node.Count(allocation, n)
	p.Draft.Put(&node)
}

// Drain replaces any earlier drain and its deadline. Tasks that have been told to stop are not called back.
func (p Registry) Drain(e msg.DrainEvent) msg.Outcome {
	switch {
	case e.Deadline != nil && e.Undo:
		return planning.Refuse(msg.CodeInvalid, "undoing a drain takes no deadline")
	case e.Deadline != nil && *e.Deadline < 0:
		return planning.Refuse(msg.CodeInvalid, "a drain's deadline cannot be negative, as %s is", *e.Deadline)
	}
	known, err := p.Draft.FindNode(e.Node, (*structs.Node).Connected)
	if err != nil {
		return msg.Outcome{Err: err}
	}
	p.Draft.Delete(known.DrainTimer())
	node := *known
	node.Draining, node.DrainBy = !e.Undo, 0
	if e.Deadline != nil {
		node.DrainBy = p.Now.Add(*e.Deadline)
		p.Draft.Put(node.DrainTimer())
	}
	return p.putNode(&node)
}

// Evict tells the tasks of a node whose drain is due to stop. The timer stays until all have been told.
func (p Registry) Evict(timer *structs.Timer) {
	for _, allocation := range slices.Collect(p.Draft.Allocations(timer.Node)) {
		if allocation.Stop {
			continue
		}
		told := p.Workflows.EvictTask(allocation)
		if told && p.Spent() {
			p.Draft.Put(timer)
			return
		}
	}
}
