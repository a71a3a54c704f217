package state

import (
	"iter"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// recentWorkflows is the queue of the finished workflows that have rows in memory, oldest first.
type recentWorkflows struct {
	order []structs.WorkflowID
	// sizes estimates the memory of each, and bytes is the sum.
	sizes map[structs.WorkflowID]int
	bytes int
}

func (r *recentWorkflows) push(w *structs.Workflow) {
	const forWorkflow, forStep = 8 << 10, 2 << 10
	if r.sizes == nil {
		r.sizes = map[structs.WorkflowID]int{}
	}
	r.order, r.sizes[w.ID] = append(r.order, w.ID), forWorkflow+w.Bytes+w.ChunkBytes+forStep*w.Steps
	r.bytes += r.sizes[w.ID]
}

func (r *recentWorkflows) pop() {
	r.bytes -= r.sizes[r.order[0]]
	delete(r.sizes, r.order[0])
	r.order = r.order[1:]
}

// noteFinished queues those of some workflows that have finished.
func (s *Store) noteFinished(ids []structs.WorkflowID) {
	for _, id := range ids {
		if s.recent.sizes[id] != 0 {
			continue
		}
		if w := s.View().Workflow(id); w != nil && w.IsKept() {
			s.recent.push(w)
		}
	}
	if s.recent.bytes > limits.RecentBytes {
		select {
		case s.overfull <- struct{}{}:
		default:
		}
	}
}

// Overfull signals that finished workflows take more memory than limits.RecentBytes.
func (s *Store) Overfull() <-chan struct{} { return s.overfull }

// batch measures a write that is kept small, so that it holds up no plan for long and takes little memory.
type batch struct{ rows, bytes int }

func (b *batch) add(row structs.Row) { b.rows, b.bytes = b.rows+1, b.bytes+Weight(row) }

func (b *batch) full() bool {
	const rows = 128
	return b.rows >= rows || b.bytes >= limits.PlanBytes
}

// Spill moves a batch of the oldest finished workflows' rows to the disk, if those in memory take more than keep bytes.
// It returns about how many bytes it has moved, and whether there is more to move. No read can tell that it has run.
func (s *Store) Spill(keep int) (bytes int, more bool, err error) {
	defer CatchDiskError(&err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recent.bytes <= keep || s.disk.Failing() {
		return 0, false, nil
	}
	view, w := s.View(), s.newWriter()
	var moved structs.Plan
	var size batch
	for s.recent.bytes > keep && !size.full() {
		for key, row := range view.rowsInMemory(s.recent.order[0]) {
			w.deleteInMemory(key)
			w.put(row, true)
			moved.Deletes = append(moved.Deletes, key)
			size.add(row)
			if size.full() {
				break
			}
		}
		if !size.full() {
			s.recent.pop()
		}
	}
	return size.bytes, s.recent.bytes > keep, s.commit(w, view.census.after(Reader{view.tiers.memory}, &moved))
}

// rowsInMemory yields the rows that a workflow has in memory, header first. It yields none if the workflow has been retried or deleted.
func (v *View) rowsInMemory(id structs.WorkflowID) iter.Seq2[structs.RowKey, structs.Row] {
	return func(yield func(structs.RowKey, structs.Row) bool) {
		header := v.Workflow(id)
		if header == nil || !header.IsKept() {
			return
		}
		for _, table := range workflowTables {
			for key, row := range v.tiers.memory.Scan(table, id.Key(), "") {
				if !yield(structs.RowKey{Table: table, Key: key}, row) {
					return
				}
			}
		}
		key := versionKey(header.Ref().Scope())
		if version := v.tiers.memory.Get(structs.TableVersions, key); version != nil && !header.Archived {
			yield(structs.RowKey{Table: structs.TableVersions, Key: key}, version)
		}
	}
}
