package view

import (
	"cmp"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// move shows the two stages that last only a few plans as their neighbours.
func move(n *structs.Node) *api.Move {
	if !n.MoveFiles {
		return nil
	}
	m := cmp.Or(n.Move, &structs.Move{Stage: structs.MoveWaiting})
	switch m.Stage {
	case structs.MoveAborting:
		return &api.Move{Status: api.MoveWaiting}
	case structs.MoveSwitching:
		return &api.Move{Status: api.MoveFreeing, To: m.ToName, Bytes: m.Bytes, ShortfallBytes: m.Shortfall}
	default:
		return &api.Move{Status: string(m.Stage), To: m.ToName, Bytes: m.Bytes, ShortfallBytes: m.Shortfall, Problem: m.Problem}
	}
}

// ClaimLocation is a volume claim with its node.
func ClaimLocation(d msg.ClaimDetail) api.ClaimLocation {
	claim := api.ClaimLocation{
		Namespace: d.Namespace, Name: d.Name, Workflow: d.Workflow, CreatedAt: d.CreatedAt.Std(),
		NodeID: string(d.Node), Node: d.NodeName, NodeStatus: string(d.NodeStatus), Draining: d.Draining,
	}
	if d.Node != "" && d.NodeStatus == "" {
		claim.NodeStatus = api.NodePurged
	}
	return claim
}
