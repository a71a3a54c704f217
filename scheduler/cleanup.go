package scheduler

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/structs"
)

// orderCleanup tells the nodes to remove what they keep of the run's litter. Nothing waits for them to do so.
func (r *run) orderCleanup() {
	for _, node := range slices.Sorted(maps.Keys(r.litter)) {
		if r.draft.Node(node) == nil {
			continue // it was purged
		}
		r.cluster.LastCleanup++
		cleanup := &structs.Cleanup{Node: node, ID: r.cluster.LastCleanup, Allocations: r.litter[node], Index: r.draft.Index()}
		if !r.header.Deleting && !r.header.Archived {
			cleanup.Workflow = r.header.ID
			r.header.Cleaning += len(cleanup.Allocations)
		}
		r.draft.Put(cleanup)
	}
}

func (p *pass) cleaned(node structs.NodeID, id uint64) {
	cleanup := p.draft.Cleanup(node, id)
	if cleanup == nil {
		return
	}
	p.draft.Delete(cleanup)
	if p.draft.Workflow(cleanup.Workflow) != nil {
		p.change(cleanup.Workflow, func(r *run) { r.header.Cleaning -= len(cleanup.Allocations) })
	}
}
