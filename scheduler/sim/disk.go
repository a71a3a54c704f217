package sim

import (
	"io"
	"iter"
	"reflect"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// UseDisk gives a new world's state a second tier, as a server's has.
func (w *World) UseDisk() {
	var checkpointed *state.View
	rows := w.View().Rows()
	_ = w.store.UseDisk(func(checkpoint string) (state.Disk, error) { // Nothing in memory fails.
		d := &disk{rows: state.NewStore(), checkpointed: &checkpointed}
		if checkpoint == "" {
			return d, nil
		}
		return d, d.rows.Restore(putAll(checkpointed.Rows()))
	})
	_ = w.store.Restore(putAll(rows))
}

func putAll(rows iter.Seq[structs.Row]) func(func(structs.Row)) error {
	return func(put func(structs.Row)) error {
		for row := range rows {
			put(row)
		}
		return nil
	}
}

// Spill moves a batch of finished workflows' rows to the disk, and checks that the state is the same afterwards.
func (w *World) Spill() error {
	return w.checkUnchanged("moving rows to the disk has changed the state", func() error {
		_, err := w.fsm.Spill(0)
		return err
	})
}

// disk is a state.Disk in memory. It has one checkpoint at a time.
type disk struct {
	rows         *state.Store
	checkpointed **state.View
}

func (d *disk) Write(deletes []structs.RowKey, puts []structs.Row) error {
	return d.rows.Apply(&structs.Plan{Follows: d.rows.View().Cluster().Index, Deletes: deletes, Puts: puts})
}

func (d *disk) Checkpoint() (string, error) {
	*d.checkpointed = d.rows.View()
	return "checkpoint", nil
}

func (*disk) Failing() bool { return false }

func (d *disk) Snapshot() state.DiskRows { return copying{state.NewDraft(d.rows.View())} }

// copying returns a new copy of a row at each read, as decoding it from a real disk does.
type copying struct{ state.Source }

func (c copying) Get(table structs.Table, key string) structs.Row {
	if row := c.Source.Get(table, key); row != nil {
		return copyOf(row)
	}
	return nil
}

func (c copying) Scan(table structs.Table, prefix, start string) iter.Seq2[string, func() structs.Row] {
	return func(yield func(string, func() structs.Row) bool) {
		for key, row := range c.Source.Scan(table, prefix, start) {
			if !yield(key, func() structs.Row { return copyOf(row) }) {
				return
			}
		}
	}
}

func copyOf(row structs.Row) structs.Row {
	copied := structs.Tables[row.Table()].New()
	reflect.ValueOf(copied).Elem().Set(reflect.ValueOf(row).Elem())
	return copied
}

// checkpointSink and checkpointSource carry a checkpoint's name past a snapshot store in memory.
type checkpointSink struct {
	raft.SnapshotSink
	checkpoint string
}

func (s *checkpointSink) Attach(checkpoint string) error {
	s.checkpoint = checkpoint
	return nil
}

type checkpointSource struct {
	io.ReadCloser
	checkpoint string
}

func (s checkpointSource) Parts() (io.Reader, string) { return s.ReadCloser, s.checkpoint }
