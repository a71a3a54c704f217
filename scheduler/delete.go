package scheduler

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// hide takes a workflow out of every query and terminates it. Its rows are purged once it has finished.
func (r *run) hide() {
	r.header.Deleting = true
	for _, row := range lookupRows(r.header) {
		r.draft.Delete(row)
	}
	if !r.header.Phase.Finished() {
		r.shutDown(structs.ShutdownTerminate)
	}
	r.later(structs.TopSeq)
}

// purge removes as many of a finished, hidden workflow's rows as fit in the plan. The top step and the header go last.
func (r *run) purge(top *structs.Step) {
	litter := litter{}
	defer r.orderCleanup(litter)
	id := r.header.ID
	for {
		if s := state.First(r.draft.Steps(id, structs.EntrySeq)); s != nil {
			litter.add(s)
			r.remove(s)
		} else if value := state.First(state.Owned[*structs.LargeValue](r.draft.Reader, id)); value != nil {
			r.draft.Delete(value)
		} else if global := state.First(state.Owned[*structs.Global](r.draft.Reader, id)); global != nil {
			r.draft.Delete(global)
		} else {
			break
		}
		if r.pause(top, true) {
			return
		}
	}
	r.todo = nil
	r.remove(top)
	r.draft.Delete(&structs.Spec{Workflow: id})
	r.draft.Delete(r.header)
}

// litter is the finished allocations whose steps are being removed, by node.
type litter map[structs.NodeID][]structs.AllocationID

func (l litter) add(s *structs.Step) {
	if s.Allocation != 0 {
		l[s.Node] = append(l[s.Node], s.Allocation)
	}
}

// orderCleanup tells the nodes to remove what they keep. Nothing waits for them to do so.
func (p *pass) orderCleanup(l litter) {
	for _, node := range slices.Sorted(maps.Keys(l)) {
		p.cluster.LastCleanup++
		p.draft.Put(&structs.Cleanup{Node: node, ID: p.cluster.LastCleanup, Allocations: l[node], Index: p.draft.Index()})
	}
}
