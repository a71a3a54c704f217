package scheduler

import (
	"cmp"
	"time"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// expiry is when a workflow that has just finished moves to the archive, or zero.
func (tx *txn) expiry() structs.Time {
	if tx.header.Deleting {
		return 0
	}
	if seconds := tx.ttl(); seconds != nil {
		return tx.Now.Add(eval.Seconds(int64(*seconds)))
	}
	return tx.after(tx.Retention.Age)
}

func (tx *txn) ttl() *int32 {
	if tx.ignoresSpec() {
		return nil
	}
	switch ttl := tx.eval().Program.Spec.TTLStrategy; {
	case ttl == nil:
		return nil
	case tx.header.Phase == structs.PhaseSucceeded:
		return cmp.Or(ttl.SecondsAfterSuccess, ttl.SecondsAfterCompletion)
	case tx.header.Phase == structs.PhaseFailed:
		return cmp.Or(ttl.SecondsAfterFailure, ttl.SecondsAfterCompletion)
	default:
		return ttl.SecondsAfterCompletion
	}
}

// after is the end of a retention's age, of which zero is none.
func (p *pass) after(age time.Duration) structs.Time {
	if age == 0 {
		return 0
	}
	return p.Now.Add(age)
}

// retire moves a finished workflow to the archive, or deletes it from there.
func (tx *txn) retire() {
	if tx.header.Archived {
		tx.hide()
		return
	}
	tx.setArchived(true)
	tx.header.ExpiresAt = tx.after(tx.Retention.ArchiveAge)
	tx.visitLater(structs.TopSeq)
}

// retain retires the oldest workflows for as long as there are too many, or a collection asks for them.
func (p *pass) retain() {
	for retired := false; ; retired = true {
		oldest := p.nextToRetire()
		if oldest == nil {
			return
		}
		if retired && p.Spent() {
			p.More = true
			return
		}
		if !p.Retire(oldest.Workflow) {
			return
		}
	}
}

func (p *pass) nextToRetire() *structs.Retained {
	// A pause lifts the bounds. A collection is a user's action, and goes on.
	over := func(n, bound int) bool { return bound > 0 && n > bound && !p.Cluster.Paused }
	used, bounds := &p.Cluster.Usage, &p.Retention
	if over(used.Archived, bounds.ArchiveCount) || over(used.ArchiveBytes, bounds.ArchiveBytes) {
		return p.Draft.Oldest(true)
	}
	if oldest := p.Draft.Oldest(false); oldest != nil && (oldest.Index <= p.Cluster.CollectUpTo || over(used.Finished, bounds.Count)) {
		return oldest
	}
	return nil
}

// account makes all that follows from a header agree with its change: its timer, its place in the order of retention,
// and the cluster's usage. Either header may be nil.
func (p *pass) account(before, after *structs.Workflow) {
	p.Cluster.Add(before, -1)
	p.Cluster.Add(after, 1)
	if before != nil && !before.Phase.Finished() && (after == nil || after.Phase.Finished()) {
		p.crons.NoteEnd(before)
	}
	for _, row := range retentionRows(before) {
		p.Draft.Delete(row)
	}
	for _, row := range retentionRows(after) {
		p.Draft.Put(row)
	}
}

func retentionRows(header *structs.Workflow) (rows []structs.Row) {
	if header == nil || header.Retained() == nil {
		return nil
	}
	if header.ExpiresAt != 0 {
		rows = append(rows, &structs.Timer{At: header.ExpiresAt, Workflow: header.ID})
	}
	return append(rows, header.Retained())
}

// Retire retires a workflow, and reports whether that took effect.
func (p *pass) Retire(id structs.WorkflowID) bool { return p.transact(id, (*txn).retire) }

func (p *pass) archiveFinished(msg.CollectEvent) msg.Outcome {
	p.Cluster.CollectUpTo = p.Draft.Index()
	return msg.Outcome{Receipt: structs.Receipt{Index: p.Cluster.CollectUpTo}}
}

// hide takes a workflow out of every query and terminates it. Its rows are purged once it has finished.
func (tx *txn) hide() {
	tx.header.Deleting, tx.header.ExpiresAt = true, 0
	for _, row := range lookupRows(tx.header) {
		tx.Draft.Delete(row)
	}
	if !tx.header.Phase.Finished() {
		tx.shutDown(structs.ShutdownTerminate)
	}
	tx.visitLater(structs.TopSeq)
}

// purge removes as many of a finished, hidden workflow's rows as fit in the plan. The top step and the header go last.
func (tx *txn) purge(top *structs.Step) {
	id, from := tx.header.ID, structs.EntrySeq
	for {
		if s := state.First(tx.Draft.Steps(id, from)); s != nil {
			from = s.Seq + 1 // a scan from the start would step over every row deleted so far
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
		if tx.yield(top, true) {
			return
		}
	}
	tx.todo = nil
	tx.remove(top)
	tx.Draft.Delete(&structs.Spec{Workflow: id})
	tx.Draft.Delete(tx.header)
}

// Delete begins to delete a workflow.
func (p *pass) Delete(id structs.WorkflowID) { p.transact(id, (*txn).hide) }

func (p *pass) deleteWorkflow(e msg.DeleteEvent) msg.Outcome {
	return p.act(e.WorkflowRef, func(tx *txn) *msg.Error {
		tx.hide()
		return nil
	})
}
