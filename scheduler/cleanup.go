package scheduler

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// A clean-up asks a node to delete the files of allocations, an artifact or a volume claim. Its row stays until the node confirms.

// cleanUpOrphaned has the nodes remove the files of the allocations whose steps are gone. No step waits for that.
func (tx *txn) cleanUpOrphaned() {
	for _, node := range slices.Sorted(maps.Keys(tx.orphaned)) {
		cleanup := &structs.Cleanup{Node: node, Allocations: tx.orphaned[node]}
		if sent := tx.sendCleanup(cleanup); sent && !tx.header.Deleting {
			cleanup.Workflow = tx.header.ID
			tx.header.Cleaning += len(cleanup.Allocations)
		}
	}
}

// sendCleanup numbers a clean-up and stores it for its node. It reports false if the node has been purged.
func (p *pass) sendCleanup(cleanup *structs.Cleanup) bool {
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
		p.closeCleanup(cleanup, e.Undeleted)
	}
	return msg.Outcome{}
}

// AbandonCleanup closes a clean-up whose node has been purged.
func (p *pass) AbandonCleanup(cleanup *structs.Cleanup) {
	p.closeCleanup(cleanup, purgedCause(cleanup))
}

// closeCleanup deletes a clean-up's row and tells its workflow. undeleted, if set, is why its artifact is still there.
func (p *pass) closeCleanup(cleanup *structs.Cleanup, undeleted string) {
	p.Draft.Delete(cleanup)
	if p.Draft.Workflow(cleanup.Workflow) == nil {
		return
	}
	p.transact(cleanup.Workflow, func(tx *txn) {
		tx.header.Cleaning -= len(cleanup.Allocations)
		if len(cleanup.Artifacts) == 0 {
			return
		}
		tx.recordUndeleted(cleanup, undeleted)
		tx.header.Collecting--
	})
}
