package scheduler

import (
	"iter"
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// setArchived moves a workflow into or out of the archive's lists. Later visits of its top step pack or unpack its rows.
func (tx *txn) setArchived(archived bool) {
	tx.deleteRows(lookupRows(tx.header))
	tx.header.Archived = archived
	tx.putRows(lookupRows(tx.header))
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
		tx.deleteRows(slices.Concat(globals, values))
		tx.addChunk(chunk.Pack())
		if !chunk.Full(tx.PlanRows) {
			return
		}
		if tx.yield(top) {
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
		contents.Put(tx.Draft.Spec(tx.header.ID), tx.Draft.Put)
		tx.header.Steps += len(contents.Steps)
		tx.dropChunk(chunk)
		if tx.yield(s) {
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
