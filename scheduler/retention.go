package scheduler

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// A finished workflow is retired twice: first to the archive, and then from there for good. Each happens when its time is up,
// or earlier if there are too many. A user may delete it at any point. In the archive, its rows are packed into compressed chunks.

// expiry returns when a workflow that has just finished moves to the archive, or zero.
func (tx *txn) expiry() structs.Time {
	if tx.header.Deleting {
		return 0
	}
	if tx.ignoresSpec() {
		return tx.expiryAfter(tx.Retention.Age)
	}
	ttl := cmp.Or(tx.eval().Program.Spec.TTLStrategy, &spec.TTLStrategy{})
	byPhase := map[structs.Phase]*int32{structs.PhaseSucceeded: ttl.SecondsAfterSuccess, structs.PhaseFailed: ttl.SecondsAfterFailure}
	if seconds := cmp.Or(byPhase[tx.header.Phase], ttl.SecondsAfterCompletion); seconds != nil {
		return tx.Now.Add(eval.Seconds(int64(*seconds)))
	}
	return tx.expiryAfter(tx.Retention.Age)
}

// expiryAfter returns zero, which means never, for an age of zero.
func (p *pass) expiryAfter(age time.Duration) structs.Time {
	if age == 0 {
		return 0
	}
	return p.Now.Add(age)
}

// Retire moves a finished workflow to the archive, or deletes it from there, and reports whether that took effect.
func (p *pass) Retire(id structs.WorkflowID) bool {
	return p.transact(id, func(tx *txn) {
		if tx.header.Archived {
			tx.beginDelete()
			return
		}
		tx.setArchived(true)
		tx.header.ExpiresAt = tx.expiryAfter(tx.Retention.ArchiveAge)
		tx.visitLater(structs.TopSeq)
	})
}

// archiveFinished is `weir system gc`. enforceRetention does the work.
func (p *pass) archiveFinished(msg.CollectEvent) msg.Outcome {
	p.Cluster.CollectUpTo = p.Draft.Index()
	return msg.Outcome{Receipt: structs.Receipt{Index: p.Cluster.CollectUpTo}}
}

// enforceRetention retires the oldest workflows for as long as there are too many, or `weir system gc` has asked for them.
func (p *pass) enforceRetention() {
	for oldest := p.nextToRetire(); oldest != nil; {
		if ok := p.Retire(oldest.Workflow); !ok {
			return
		}
		oldest = p.nextToRetire()
		if oldest != nil && p.Spent() {
			p.More = true
			return
		}
	}
}

func (p *pass) nextToRetire() *structs.Retained {
	// The bounds do not apply while scheduling is paused. `weir system gc` is a user's action, and goes on.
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

// account updates all that follows from a change to a header: the cluster's usage, the workflow's timer and its place
// in the order of retention. before is nil for a new workflow, and after for a removed one.
func (p *pass) account(before, after *structs.Workflow) {
	p.Cluster.Add(before, -1)
	p.Cluster.Add(after, 1)
	if before != nil && !before.Phase.Finished() && (after == nil || after.Phase.Finished()) {
		p.crons.NoteEnd(before.ID)
	}
	p.Draft.Delete(retentionRows(before)...)
	p.Draft.Put(retentionRows(after)...)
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

// tidyFinishedWorkflow is the visit of a top step that has settled. It deletes the claims and artifacts that are due,
// and then removes the rows of a deleted workflow or packs those of an archived one.
func (tx *txn) tidyFinishedWorkflow(top *structs.Step) {
	h := tx.header
	mayBeRetried := h.Phase.Bad() && !h.Deleting && !h.Archived
	tx.dropOwnClaims(func(claim *structs.Claim) bool { return !mayBeRetried || !claim.OutlastsFailure })
	if done := tx.collectArtifacts(top); !done {
		return
	}
	if h.Deleting {
		tx.removeWorkflow(top)
	} else if h.Archived && h.Collecting == 0 { // An artifact that cannot be deleted must still find its step unpacked.
		tx.pack(top)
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

// setArchived moves a workflow into or out of the archive's lists. Later visits of its top step pack or unpack its rows.
func (tx *txn) setArchived(archived bool) {
	tx.Draft.Delete(lookupRows(tx.header)...)
	tx.header.Archived = archived
	tx.Draft.Put(lookupRows(tx.header)...)
}

func (tx *txn) leaveArchive() *msg.Error {
	if h := tx.header; tx.Draft.WorkflowByName(structs.WorkflowRef{Namespace: h.Namespace, Name: h.Name}) != nil {
		return msg.Errorf(msg.CodeConflict,
			"another workflow in namespace %s has the name %s; delete that one, or resubmit this one under a new name", h.Namespace, h.Name)
	}
	err := tx.checkQuota()
	if err == nil {
		tx.setArchived(false)
	}
	return err
}

// pack moves an archived workflow's rows into compressed chunks. Only the header, the metadata and the top step stay.
func (tx *txn) pack(top *structs.Step) {
	for id := tx.header.ID; ; {
		var chunk archive.Contents
		if stored := *tx.Draft.Spec(id); stored.JSON != nil {
			chunk.SpecJSON, chunk.Linked, chunk.Templates = stored.JSON, stored.Linked, stored.Templates
			stored.JSON, stored.Linked, stored.Templates = nil, nil, nil
			tx.Draft.Put(&stored)
		}
		// Globals are packed before the values that they refer to, and so are unpacked after them.
		steps := fill(tx, &chunk, tx.Draft.Steps(id, structs.EntrySeq), chunk.AddStep)
		globals := fill(tx, &chunk, state.Owned[*structs.Global](tx.Draft.Reader, id), func(g *structs.Global) { chunk.Globals = append(chunk.Globals, g) })
		values := fill(tx, &chunk, state.Owned[*structs.LargeValue](tx.Draft.Reader, id), func(v *structs.LargeValue) { chunk.Values = append(chunk.Values, v) })
		if chunk.Rows() == 0 {
			return
		}
		for _, s := range steps {
			tx.remove(s.(*structs.Step))
		}
		tx.Draft.Delete(slices.Concat(globals, values)...)
		tx.addChunk(chunk.Pack())
		if !chunk.Full(tx.PlanRows) {
			return // It took the last rows.
		}
		if tx.Spent() {
			tx.visitLater(top.Seq)
			return
		}
	}
}

// fill calls add for one row after another until the chunk is full, and returns the rows that it added.
func fill[R structs.Row](tx *txn, chunk *archive.Contents, rows iter.Seq[R], add func(R)) (added []structs.Row) {
	for row := range rows {
		if chunk.Full(tx.PlanRows) {
			break
		}
		add(row)
		added = append(added, row)
	}
	return added
}

// unpack brings back the rows of a workflow that has left the archive, last chunk first, if s is its top step.
// It reports whether that is done. Until then, nothing else of the workflow may be looked at.
func (tx *txn) unpack(s *structs.Step) bool {
	for s.Kind == structs.KindTop && !tx.header.Archived && tx.header.Chunks > 0 {
		chunk := tx.Draft.Chunk(tx.header.ID, tx.header.Chunks-1)
		contents, err := archive.Unpack(chunk)
		if err != nil {
			panic(err) // The log and the snapshots have checksums.
		}
		contents.Put(tx.Draft.Spec(tx.header.ID), func(row structs.Row) { tx.Draft.Put(row) })
		tx.header.Steps += len(contents.Steps)
		tx.dropChunk(chunk)
		if tx.Spent() {
			tx.visitLater(s.Seq)
			return false
		}
	}
	return true
}

func (tx *txn) addChunk(data []byte) {
	tx.Draft.Put(&structs.Chunk{Workflow: tx.header.ID, Number: tx.header.Chunks, Data: data})
	tx.header.Chunks++
	tx.header.ChunkBytes += len(data)
}

func (tx *txn) dropChunk(chunk *structs.Chunk) {
	tx.Draft.Delete(chunk)
	tx.header.Chunks--
	tx.header.ChunkBytes -= len(chunk.Data)
}
