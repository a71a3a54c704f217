package scheduler

import (
	"iter"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// setArchived moves a workflow between the lists. Its rows follow in later visits of its top step.
func (tx *txn) setArchived(archived bool) {
	for _, row := range lookupRows(tx.header) {
		tx.Draft.Delete(row)
	}
	tx.header.Archived = archived
	for _, row := range lookupRows(tx.header) {
		tx.Draft.Put(row)
	}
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

// pack moves an archived workflow's rows into chunks. Only the header, the metadata and the top step stay.
func (tx *txn) pack(top *structs.Step) {
	for id := tx.header.ID; ; {
		var contents archive.Contents
		if stored := *tx.Draft.Spec(id); stored.JSON != nil {
			contents.SpecJSON, contents.Linked, contents.Templates = stored.JSON, stored.Linked, stored.Templates
			stored.JSON, stored.Linked, stored.Templates = nil, nil, nil
			tx.Draft.Put(&stored)
		}
		// Globals go before the values that they refer to, and so come back after them.
		steps := fill(tx, &contents, tx.Draft.Steps(id, structs.EntrySeq), contents.AddStep)
		fill(tx, &contents, state.Owned[*structs.Global](tx.Draft.Reader, id), func(g *structs.Global) { contents.Globals = append(contents.Globals, g) })
		fill(tx, &contents, state.Owned[*structs.LargeValue](tx.Draft.Reader, id), func(v *structs.LargeValue) { contents.Values = append(contents.Values, v) })
		if contents.Rows() == 0 {
			return
		}
		for _, s := range steps {
			tx.remove(s)
		}
		for _, global := range contents.Globals {
			tx.Draft.Delete(global)
		}
		for _, value := range contents.Values {
			tx.Draft.Delete(value)
		}
		tx.addChunk(contents.Pack())
		if !contents.Full(tx.PlanRows) || tx.yield(top, true) {
			return
		}
	}
}

// fill adds rows to a chunk until it is full, and returns those that it added.
func fill[R structs.Row](tx *txn, contents *archive.Contents, rows iter.Seq[R], add func(R)) (added []R) {
	for row := range rows {
		if contents.Full(tx.PlanRows) {
			break
		}
		add(row)
		added = append(added, row)
	}
	return added
}

// unpack brings back the rows of a workflow that has left the archive, last chunk first, and reports whether that is done.
// Until then nothing else of the workflow may be looked at.
func (tx *txn) unpack(top *structs.Step) bool {
	for !tx.header.Archived && tx.header.Chunks > 0 {
		chunk := tx.Draft.Chunk(tx.header.ID, tx.header.Chunks-1)
		contents, err := archive.Unpack(chunk)
		if err != nil {
			panic(err) // the log and the snapshots have checksums
		}
		contents.Put(tx.Draft.Spec(tx.header.ID), tx.Draft.Put)
		tx.header.Steps += len(contents.Steps)
		tx.dropChunk(chunk)
		if tx.yield(top, true) {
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
