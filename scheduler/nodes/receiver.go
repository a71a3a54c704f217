package nodes

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// obstacle is why a move has no receiver, and the stage that this puts it in.
type obstacle struct {
	stage   structs.MoveStage
	problem string
}

// findReceiver returns the ID of the node that an operator has named to take a node's files, if any.
func (r Registry) findReceiver(node *structs.Node, name string) (structs.NodeID, *msg.Error) {
	if name == "" {
		return "", nil
	}
	switch to, err := r.Draft.FindNode(name, (*structs.Node).Connected); {
	case err != nil:
		return "", err
	case to.ID == node.ID:
		return "", msg.Errorf(msg.CodeInvalid, "node %s cannot take its own files", node.Name)
	case unfit(to) != "":
		return "", msg.Errorf(msg.CodeConflict, "node %s cannot take the files of %s: it %s", to.Name, node.Name, unfit(to))
	default:
		return to.ID, nil
	}
}

// chooseReceiver returns the node that is to take a drained node's files, or else the obstacle.
func (r Registry) chooseReceiver(node *structs.Node, move *structs.Move) (*structs.Node, obstacle) {
	// Once a copy has failed, no other obstacle may pass for a cluster that has nowhere to move the files to.
	impossible := func(problem string) obstacle {
		if move.Failure != "" {
			return obstacle{structs.MoveFailed, move.Failure}
		} else if node.MoveTo != "" {
			return obstacle{structs.MoveFailed, problem}
		}
		return obstacle{structs.MoveImpossible, problem}
	}
	switch {
	case !canMove(node):
		return nil, impossible(node.Name + " must be upgraded before it can hand them over")
	case !node.Connected():
		return nil, impossible(node.Name + " is " + away(node))
	case len(move.Tried) >= limits.MoveReceivers.Max:
		return nil, impossible("")
	}
	candidates := slices.DeleteFunc(slices.Collect(state.All[*structs.Node](r.Draft.Reader)), func(n *structs.Node) bool {
		return !n.InService() || !canMove(n) || slices.Contains(move.Tried, n.ID) || cmp.Or(node.MoveTo, n.ID) != n.ID
	})
	switch {
	case len(candidates) == 0 && node.MoveTo != "":
		return nil, impossible("the node that was named to take them " + unfit(r.Draft.Node(node.MoveTo)))
	case len(candidates) == 0:
		return nil, impossible("no other node is ready, undrained and able to take them")
	case node.MoveTo != "":
		return candidates[0], obstacle{}
	}
	for _, demand := range r.pinnedDemands(node) {
		claim := demand.Pin.Claim
		demand.Pin = nil
		if lack := fit.Unmet(demand, slices.Values(candidates)); lack != "" {
			return nil, obstacle{structs.MoveFailed, cmp.Or(move.Failure,
				fmt.Sprintf("no node that could take them can run the tasks that wait for the volume claim %s (%s); name one with --to", claim, lack))}
		}
		candidates = slices.DeleteFunc(candidates, func(n *structs.Node) bool { return !fit.Suits(demand, n) })
	}
	// An unhealthy node is the last resort.
	if slices.ContainsFunc(candidates, (*structs.Node).TakesWork) {
		candidates = slices.DeleteFunc(candidates, func(n *structs.Node) bool { return !n.TakesWork() })
	}
	// Tasks follow claims, and must be able to run where those go. Without claims, room matters most.
	roomFirst := len(move.Shortfalls) > 0 && state.First(r.Draft.ClaimsOn(node.ID)) == nil
	return slices.MinFunc(candidates, func(a, b *structs.Node) int {
		byRoom := cmp.Compare(move.Shortfalls[a.ID], move.Shortfalls[b.ID])
		if roomFirst && byRoom != 0 {
			return byRoom
		}
		return cmp.Or(slices.Compare(unlikeness(node, a), unlikeness(node, b)), byRoom, slices.Compare(weakness(node, a), weakness(node, b)))
	}), obstacle{}
}

// pinnedDemands returns the demands of the tasks that wait for a claim on a node, and could run there but for the drain.
func (r Registry) pinnedDemands(node *structs.Node) (demands []*structs.Demand) {
	for head := range r.Draft.NodeQueueHeads() {
		if demand := head.Queue.Demand(); demand.Pin != nil && fit.Suits(demand, node) {
			demands = append(demands, demand)
		}
	}
	return demands
}

// unlikeness ranks a receiver, lowest first. Tasks that are not queued yet will follow the claims too,
// so the best is the one that lacks the least of what the drained node offers.
func unlikeness(node, to *structs.Node) []int {
	lacks := bits.OnesCount32(uint32(node.Offers() &^ to.Offers()))
	for _, taint := range to.Taints {
		if !slices.Contains(node.Taints, taint) {
			lacks++
		}
	}
	var labels int
	for key, value := range node.Labels {
		if to.Labels[key] != value {
			labels++
		}
	}
	for name := range node.Capacity {
		if to.Capacity[name] == 0 {
			lacks++
		}
	}
	return []int{lacks, labels}
}

// weakness ranks receivers that are otherwise equal, lowest first: by the resources of which they have less than the drained node, and then by load.
func weakness(node, to *structs.Node) []int {
	var smaller, busy int
	for name, amount := range node.Capacity {
		if to.Capacity[name] < amount {
			smaller++
		}
	}
	if to.Receiving != "" {
		busy = 1
	}
	return []int{smaller, busy, to.Tasks}
}

func canMove(node *structs.Node) bool { return node.Abilities.Has(structs.MoveFiles) }

// unfit says why a node, which may be nil, cannot receive files. It returns "" if the node can.
func unfit(to *structs.Node) string {
	switch {
	case to == nil || to.Purging:
		return "has been purged"
	case !canMove(to):
		return "must be upgraded first"
	case to.Status != structs.NodeReady:
		return "is " + away(to)
	case !to.InService():
		return "is draining"
	}
	return ""
}

// away puts a status in words that can follow "is".
func away(node *structs.Node) string {
	if node.Status == structs.NodeLeft {
		return "shut down"
	}
	return string(node.Status)
}
