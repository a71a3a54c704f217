package scheduler

import (
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/structs"
)

// A memoized copy, and a workflow that format 1 archived, have their rows in compressed chunks until they run. See state/archive.

// unpack brings back the rows of a packed workflow that is to run, last chunk first, if s is its top step.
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
