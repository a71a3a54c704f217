package scheduler

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

func (p *pass) applyToNodes(event structs.NodeEvent) structs.Outcome {
	switch e := event.(type) {
	case structs.RegisterEvent:
		p.register(e.Node)
		return structs.Outcome{Receipt: structs.Receipt{Node: p.draft.Node(e.Node.ID)}}
	case structs.LeaveEvent:
		p.setStatus(e.Node, structs.NodeLeft)
	case structs.LostEvent:
		p.setStatus(e.Node, structs.NodeLost)
	case structs.ReportEvent:
		p.report(e.Node, &e.Report)
	case structs.CleanedEvent:
		p.cleaned(e.Node, e.Cleanup)
	default:
		return refuse(structs.CodeInternal, "the scheduler does not know the event %T", event)
	}
	return structs.Outcome{}
}

func (p *pass) register(node structs.Node) {
	node.Status, node.Tasks, node.Registered = structs.NodeReady, 0, p.draft.Index()
	if known := p.draft.Node(node.ID); known != nil {
		node.Tasks = known.Tasks
	}
	p.draft.Put(&node)
	p.cluster.NewNodes = true
}

func (p *pass) setStatus(id structs.NodeID, status structs.NodeStatus) {
	if known := p.draft.Node(id); known != nil {
		node := *known
		node.Status = status
		p.draft.Put(&node)
		p.cluster.LostNodes = p.cluster.LostNodes || status == structs.NodeLost
	}
}

// abandonLostNodes ends the allocations of lost nodes as Error.
func (p *pass) abandonLostNodes() {
	for p.cluster.LostNodes {
		node := p.busyLostNode()
		if p.cluster.LostNodes = node != nil; node == nil {
			return
		}
		end := &structs.TaskEnd{Error: "its node " + node.Name + " was lost"}
		p.report(node.ID, &structs.AllocationReport{ID: state.First(p.draft.Allocations(node.ID)).ID, End: end})
		if p.work += readWork; p.spent(0) {
			p.result.More = true
			return
		}
	}
}

func (p *pass) busyLostNode() *structs.Node {
	for node := range state.All[*structs.Node](p.draft.Reader) {
		if node.Status == structs.NodeLost && node.Tasks > 0 {
			return node
		}
	}
	return nil
}

func (p *pass) addTasks(id structs.NodeID, n int) {
	node := *p.draft.Node(id)
	node.Tasks += n
	p.draft.Put(&node)
}
