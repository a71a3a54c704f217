package scheduler

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// A clean-up asks a node to delete the files of allocations, an artifact or a volume claim. Its row stays until the node confirms.

// cleanUpOrphaned has the nodes remove the files of the allocations whose steps are gone. No step waits for that.
func (tx *txn) cleanUpOrphaned() {
	if len(tx.orphaned) == 0 {
		return
	}
	byHolder := map[structs.NodeID][]structs.AllocationID{}
	for _, node := range slices.Sorted(maps.Keys(tx.orphaned)) {
		for _, id := range tx.orphaned[node] {
			holder := tx.Draft.Holder(node, id)
			byHolder[holder] = append(byHolder[holder], id)
		}
	}
	for _, node := range slices.Sorted(maps.Keys(byHolder)) {
		// The disk budget of a node that returns evicts the files in time, so these orders can be dropped rather than pile up.
		if holder := tx.Draft.Node(node); holder != nil && holder.Absent() && tx.Draft.Census().Cleanups >= limits.PendingCleanups.Max {
			continue
		}
		cleanup := &structs.Cleanup{Node: node, Allocations: byHolder[node]}
		if sent := tx.SendCleanup(cleanup); sent && !tx.header.Deleting {
			cleanup.Workflow = tx.header.ID
			tx.header.Cleaning += len(cleanup.Allocations)
		}
	}
}

// SendCleanup numbers a clean-up and stores it for its node. It reports false if the node has been purged.
func (p *pass) SendCleanup(cleanup *structs.Cleanup) bool {
	node := p.Draft.Node(cleanup.Node)
	if node == nil {
		return false
	}
	p.Cluster.LastCleanup++
	cleanup.ID, cleanup.Index = p.Cluster.LastCleanup, p.Draft.Index()
	if node.Move.Copying() {
		cleanup.Index = 0 // nodes/move.go says why it is held back.
	}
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
	if node := p.Draft.Node(cleanup.Node); node.Move != nil || node.Receiving != "" {
		p.Cluster.Moving = true
	}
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
