package nodes

import (
	"slices"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Health replaces a node's problems. The node keeps the tasks that it has.
func (r Registry) Health(e msg.HealthEvent) msg.Outcome {
	if known := r.Draft.Node(e.Node); known != nil && !structs.SameProblems(known.Problems, e.Problems) {
		node := *known
		r.setProblems(&node, e.Problems)
		r.Cluster.Moving = true
		r.Draft.Put(&node)
	}
	return msg.Outcome{}
}

// setProblems dates each problem from when its part was last well.
func (r Registry) setProblems(node *structs.Node, reported []structs.NodeProblem) {
	problems := slices.Clone(reported)
	for i := range problems {
		p := &problems[i]
		p.Since, p.Index = r.Now, r.Draft.Index()
		if old := node.ProblemOf(p.Part); old != nil && old.Disables == p.Disables {
			p.Since, p.Index = old.Since, old.Index
		}
	}
	node.Problems = problems
}

// IsRegistered reports whether a registration is the node's latest.
func (r Registry) IsRegistered(id structs.NodeID, registered structs.Index) bool {
	node := r.Draft.Node(id)
	return node != nil && node.Registered == registered
}
