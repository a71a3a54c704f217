package scheduler

import (
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (p *pass) applyToNodes(event msg.NodeEvent) msg.Outcome {
	switch e := event.(type) {
	case msg.RegisterEvent:
		return p.register(&e)
	case msg.LeaveEvent:
		p.leave(e.Node)
	case msg.SilenceEvent:
		p.silence(&e)
	case msg.DrainEvent:
		return p.drainNode(&e)
	case msg.PurgeEvent:
		return p.purgeNode(e.Node)
	case msg.PauseEvent:
		p.Cluster.Paused = e.Paused
	case msg.ReportEvent:
		p.report(e.Node, &e.Report)
	case msg.CleanedEvent:
		p.cleaned(e.Node, e.Cleanup, e.Undeleted)
	default:
		return planning.Refuse(msg.CodeInternal, "the scheduler does not know the event %T", event)
	}
	return msg.Outcome{}
}

// register ends a node's silence, and with it any sweep: what was not given up yet stays live,
// and what was keeps the node settling for as long as it runs.
func (p *pass) register(e *msg.RegisterEvent) msg.Outcome {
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

// leave does not bring back a lost node, whose allocations may still be being given up.
func (p *pass) leave(id structs.NodeID) {
	if known := p.Draft.Node(id); known != nil && known.Status != structs.NodeLost && known.Status != structs.NodeLeft {
		node := *known
		p.setStatus(&node, structs.NodeLeft)
		p.Draft.Put(&node)
	}
}

func (p *pass) silence(e *msg.SilenceEvent) {
	known := p.Draft.Node(e.Node)
	if known == nil || known.Registered != e.Registered {
		return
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
}

func (p *pass) purgeNode(name string) msg.Outcome {
	known, err := p.Draft.FindNode(name, func(n *structs.Node) bool { return !n.Connected() })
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

func (p *pass) setStatus(node *structs.Node, status structs.NodeStatus) {
	if node.Status != status {
		node.Status, node.Since = status, p.Now
	}
}

// putNode stores a node and answers the write that changed it.
func (p *pass) putNode(node *structs.Node) msg.Outcome {
	p.Draft.Put(node)
	return msg.Outcome{Receipt: structs.Receipt{Node: node}}
}

// countOnNode adds an allocation to its node's Tasks and Used, or with -1 takes it away.
func (p *pass) countOnNode(allocation *structs.Allocation, n int) {
	node := *p.Draft.Node(allocation.Node)
	node.Count(allocation, n)
	p.Draft.Put(&node)
}
