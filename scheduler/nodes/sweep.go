package nodes

import (
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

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
	r.Cluster.LostNodes = false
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
	if !r.Workflows.Unpin(id) {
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
		r.Draft.Delete(node.DrainTimer())
		r.Draft.Delete(node)
	}
	return !r.Spent()
}
