package scheduler

import "github.com/weirflow/weir/structs"

func (p *pass) register(node structs.Node) {
	node.Status, node.Tasks = structs.NodeReady, 0
	if known := p.draft.Node(node.ID); known != nil {
		node.Tasks = known.Tasks
	}
	p.draft.Put(&node)
	p.cluster.NewNodes = true
}

func (p *pass) leaveNode(id structs.NodeID) {
	if known := p.draft.Node(id); known != nil {
		node := *known
		node.Status = structs.NodeLeft
		p.draft.Put(&node)
	}
}

func (p *pass) addTasks(id structs.NodeID, n int) {
	node := *p.draft.Node(id)
	node.Tasks += n
	p.draft.Put(&node)
}
