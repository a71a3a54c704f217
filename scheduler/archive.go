package scheduler

import (
	"iter"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// setArchived moves a workflow between the lists. Its rows follow in later visits of its top step.
func (r *run) setArchived(archived bool) {
	for _, row := range lookupRows(r.header) {
		r.Draft.Delete(row)
	}
	r.header.Archived = archived
	for _, row := range lookupRows(r.header) {
		r.Draft.Put(row)
	}
}

func (r *run) leaveArchive() *msg.Error {
	if h := r.header; r.Draft.WorkflowByName(structs.WorkflowRef{Namespace: h.Namespace, Name: h.Name}) != nil {
		return msg.Errorf(msg.CodeConflict,
			"another workflow in namespace %s has the name %s; delete that one, or resubmit this one under a new name", h.Namespace, h.Name)
	}
	err := r.checkQuota()
	if err == nil {
		r.setArchived(false)
	}
	return err
}

// stow moves an archived workflow's rows into chunks. Only the header, the metadata and the top step stay.
func (r *run) stow(top *structs.Step) {
	for id := r.header.ID; ; {
		var contents archive.Contents
		if stored := *r.Draft.Spec(id); stored.JSON != nil {
			contents.SpecJSON, contents.Linked, contents.Templates = stored.JSON, stored.Linked, stored.Templates
			stored.JSON, stored.Linked, stored.Templates = nil, nil, nil
			r.Draft.Put(&stored)
		}
		// Globals go before the values that they refer to, and so come back after them.
		steps := fill(r, &contents, r.Draft.Steps(id, structs.EntrySeq), contents.AddStep)
		fill(r, &contents, state.Owned[*structs.Global](r.Draft.Reader, id), func(g *structs.Global) { contents.Globals = append(contents.Globals, g) })
		fill(r, &contents, state.Owned[*structs.LargeValue](r.Draft.Reader, id), func(v *structs.LargeValue) { contents.Values = append(contents.Values, v) })
		if contents.Rows() == 0 {
			return
		}
		for _, s := range steps {
			r.remove(s)
		}
		for _, global := range contents.Globals {
			r.Draft.Delete(global)
		}
		for _, value := range contents.Values {
			r.Draft.Delete(value)
		}
		r.addChunk(contents.Pack())
		if !contents.Full(r.PlanRows) || r.pause(top, true) {
			return
		}
	}
}

// fill adds rows to a chunk until it is full, and returns those that it added.
func fill[R structs.Row](r *run, contents *archive.Contents, rows iter.Seq[R], add func(R)) (added []R) {
	for row := range rows {
		if contents.Full(r.PlanRows) {
			break
		}
		add(row)
		added = append(added, row)
	}
	return added
}

// thaw brings back the rows of a workflow that has left the archive, last chunk first, and reports whether that is done.
// Until then nothing else of the workflow may be looked at.
func (r *run) thaw(top *structs.Step) bool {
	for !r.header.Archived && r.header.Chunks > 0 {
		chunk := r.Draft.Chunk(r.header.ID, r.header.Chunks-1)
		contents, err := archive.Unpack(chunk)
		if err != nil {
			panic(err) // the log and the snapshots have checksums
		}
		contents.Put(r.Draft.Spec(r.header.ID), r.Draft.Put)
		r.header.Steps += len(contents.Steps)
		r.dropChunk(chunk)
		if r.pause(top, true) {
			return false
		}
	}
	return true
}

func (r *run) addChunk(data []byte) {
	r.Draft.Put(&structs.Chunk{Workflow: r.header.ID, Number: r.header.Chunks, Data: data})
	r.header.Chunks++
	r.header.ChunkBytes += len(data)
}

func (r *run) dropChunk(chunk *structs.Chunk) {
	r.Draft.Delete(chunk)
	r.header.Chunks--
	r.header.ChunkBytes -= len(chunk.Data)
}
