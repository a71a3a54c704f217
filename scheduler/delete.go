package scheduler

import (
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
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
	id, last := tx.header.ID, &tx.header.LastRemoved
	if last.Table == 0 {
		*last = structs.RowKey{Table: structs.TableSteps, Key: top.Key()}
	}
	// The tables are in the order of their numbers.
	for _, table := range [...]structs.Table{structs.TableSteps, structs.TableValues, structs.TableGlobals, structs.TableChunks} {
		if last.Table < table {
			*last = structs.RowKey{Table: table}
		}
		for last.Table == table {
			row := tx.Draft.After(table, id.Key(), last.Key)
			if row == nil {
				break
			}
			last.Key = row.Key()
			tx.removeRow(row)
			if tx.Spent() {
				tx.visitLater(top.Seq)
				return
			}
		}
	}
	tx.pending = nil
	tx.remove(top)
	tx.Draft.Delete(&structs.Spec{Workflow: id}, tx.header)
}

func (tx *txn) removeRow(row structs.Row) {
	switch r := row.(type) {
	case *structs.Step:
		tx.remove(r)
	case *structs.Chunk:
		tx.dropChunk(r)
	default:
		tx.Draft.Delete(row)
	}
	// A deletion adds little to the plan, but a large row has had to be read from the disk.
	tx.Work += state.Weight(row) / (limits.PlanBytes / limits.PlanRows) * planning.RowWork
}
