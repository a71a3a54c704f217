package scheduler

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// orderCleanup tells the nodes to remove what they keep of the run's litter. Nothing waits for them to do so.
func (r *run) orderCleanup() {
	for _, node := range slices.Sorted(maps.Keys(r.litter)) {
		cleanup := &structs.Cleanup{Node: node, Allocations: r.litter[node]}
		if r.order(cleanup) && !r.header.Deleting && !r.header.Archived {
			cleanup.Workflow = r.header.ID
			r.header.Cleaning += len(cleanup.Allocations)
		}
	}
}

// order numbers a clean-up and gives it to its node, and reports whether it did: the node may have been purged.
func (p *pass) order(cleanup *structs.Cleanup) bool {
	if p.Draft.Node(cleanup.Node) == nil {
		return false
	}
	p.Cluster.LastCleanup++
	cleanup.ID, cleanup.Index = p.Cluster.LastCleanup, p.Draft.Index()
	p.Draft.Put(cleanup)
	return true
}

func (p *pass) confirmCleanup(e msg.CleanedEvent) msg.Outcome {
	if cleanup := p.Draft.Cleanup(e.Node, e.Cleanup); cleanup != nil {
		p.cleaned(cleanup, e.Undeleted)
	}
	return msg.Outcome{}
}

// AbandonCleanup closes a clean-up whose node has been purged.
func (p *pass) AbandonCleanup(cleanup *structs.Cleanup) { p.cleaned(cleanup, unanswered(cleanup)) }

// cleaned closes a clean-up. undeleted, if set, is why its artifact is still there.
func (p *pass) cleaned(cleanup *structs.Cleanup, undeleted string) {
	p.Draft.Delete(cleanup)
	if p.Draft.Workflow(cleanup.Workflow) == nil {
		return
	}
	p.change(cleanup.Workflow, func(r *run) {
		r.header.Cleaning -= len(cleanup.Allocations)
		if len(cleanup.Artifacts) == 0 {
			return
		}
		r.undeleted(cleanup, undeleted)
		r.header.Collecting--
		if r.header.Collecting == 0 && r.header.Archived {
			r.later(structs.TopSeq)
		}
	})
}
