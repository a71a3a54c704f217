package scheduler

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// This file removes what a finished workflow no longer needs, and all of a deleted one.

// tidyFinishedWorkflow is the visit of a top step that has settled. It deletes the claims and artifacts that are due,
// and then removes the rows of a deleted workflow.
func (tx *txn) tidyFinishedWorkflow(top *structs.Step) {
	h := tx.header
	mayBeRetried := h.Phase.Bad() && !h.Deleting && !h.Archived
	tx.dropOwnClaims(func(claim *structs.Claim) bool { return !mayBeRetried || !claim.OutlastsFailure })
	if done := tx.collectArtifacts(top); !done {
		return
	}
	if h.Deleting {
		tx.removeWorkflow(top)
	}
}

func (p *pass) deleteWorkflow(e msg.DeleteEvent) msg.Outcome {
	return p.actOn(e.WorkflowRef, func(tx *txn) *msg.Error {
		tx.beginDelete()
		return nil
	})
}

// Delete begins to delete a workflow.
func (p *pass) Delete(id structs.WorkflowID) { p.transact(id, (*txn).beginDelete) }

// beginDelete hides a workflow from every query and terminates it. Its rows are removed once it has finished.
func (tx *txn) beginDelete() {
	tx.header.Deleting, tx.header.ExpiresAt = true, 0
	tx.Draft.Delete(lookupRows(tx.header)...)
	if !tx.header.Phase.Finished() {
		tx.shutDown(structs.ShutdownTerminate)
	}
	tx.visitLater(structs.TopSeq)
}

// removeWorkflow removes as many of a deleted workflow's rows as fit in the plan. The top step and the header go last.
func (tx *txn) removeWorkflow(top *structs.Step) {
	id, from := tx.header.ID, structs.EntrySeq
	for {
		if s := tx.readFrom(from); s != nil {
			from = s.Seq + 1 // A scan from the start would step over every row deleted so far.
			tx.remove(s)
		} else if value := state.First(state.Owned[*structs.LargeValue](tx.Draft.Reader, id)); value != nil {
			tx.Draft.Delete(value)
		} else if global := state.First(state.Owned[*structs.Global](tx.Draft.Reader, id)); global != nil {
			tx.Draft.Delete(global)
		} else if chunk := state.First(state.Owned[*structs.Chunk](tx.Draft.Reader, id)); chunk != nil {
			tx.dropChunk(chunk)
		} else {
			break
		}
		if tx.Spent() {
			tx.visitLater(top.Seq)
			return
		}
	}
	tx.pending = nil
	tx.remove(top)
	tx.Draft.Delete(&structs.Spec{Workflow: id}, tx.header)
}
