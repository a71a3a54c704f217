package nodes

import (
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// Sweep ends as Error the allocations that silent and purged nodes have forfeited, and removes the purged nodes.
// It looks only at what the nodes' rows say now, so a node that registers meanwhile keeps the rest.
func (p Registry) Sweep() {
	if !p.Cluster.LostNodes {
		return
	}
	for _, node := range slices.Collect(state.All[*structs.Node](p.Draft.Reader)) {
		if !node.Connected() && (!p.abandon(node) || (node.Purging && !p.forget(node.ID))) {
			p.More = true
			return
		}
	}
	p.Cluster.LostNodes = false
}

// abandon reports whether the plan had room for all that a node has forfeited.
func (p Registry) abandon(node *structs.Node) bool {
	for _, allocation := range slices.Collect(p.Draft.Allocations(node.ID)) {
		if cause := node.Forfeits(allocation); cause != "" {
			p.Workflows.FailTask(allocation, cause)
			if p.Spent() {
				return false
			}
		}
	}
	return true
}

// forget ends the tasks that wait for a purged node, drops its clean-ups and then its row, and reports whether the plan has room left.
func (p Registry) forget(id structs.NodeID) bool {
	if !p.Workflows.Unpin(id) {
		return false
	}
	for cleanup := state.First(p.Draft.Cleanups(id)); cleanup != nil; cleanup = state.First(p.Draft.Cleanups(id)) {
		p.Workflows.AbandonCleanup(cleanup)
		if p.Spent() {
			return false
		}
	}
	if node := p.Draft.Node(id); node.Tasks == 0 {
		p.Draft.Delete(node.DrainTimer())
		p.Draft.Delete(node)
	}
	return !p.Spent()
}
