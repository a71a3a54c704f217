package scheduler

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// orderCleanup tells the nodes to remove what they keep of the run's litter. Nothing waits for them to do so.
func (tx *txn) orderCleanup() {
	for _, node := range slices.Sorted(maps.Keys(tx.litter)) {
		cleanup := &structs.Cleanup{Node: node, Allocations: tx.litter[node]}
		if tx.order(cleanup) && !tx.header.Deleting && !tx.header.Archived {
			cleanup.Workflow = tx.header.ID
			tx.header.Cleaning += len(cleanup.Allocations)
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
	p.transact(cleanup.Workflow, func(tx *txn) {
		tx.header.Cleaning -= len(cleanup.Allocations)
		if len(cleanup.Artifacts) == 0 {
			return
		}
		tx.undeleted(cleanup, undeleted)
		tx.header.Collecting--
		if tx.header.Collecting == 0 && tx.header.Archived {
			tx.visitLater(structs.TopSeq)
		}
	})
}
