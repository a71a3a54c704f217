// Package fsm connects Raft to the state: it applies plans, takes and restores snapshots, and defines the
// stored format of both. It evaluates nothing, so a change to the scheduler never changes a replay.
package fsm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// leastLogBytes is how much the log grows between snapshots while the state is small.
const leastLogBytes = 4 << 20

// FSM is the raft.FSM of a store.
type FSM struct {
	store   *state.Store
	history *History
	keys    encryption.Keyring

	// health ends with the first entry that could not be applied.
	health context.Context
	halt   context.CancelCauseFunc

	// logBytes counts all entries. The last snapshot, whose size is snapshotBytes, stands for savedBytes of them.
	logBytes, savedBytes, snapshotBytes atomic.Int64
	due                                 chan struct{}
	applied                             atomic.Uint64
}

// New returns the FSM that writes store. Nothing else may write it.
func New(store *state.Store, keys encryption.Keyring) *FSM {
	f := &FSM{store: store, keys: keys, history: newHistory(store.View().Cluster().Index), due: make(chan struct{}, 1)}
	f.health, f.halt = context.WithCancelCause(context.Background())
	return f
}

// History tells which steps the latest plans wrote.
func (f *FSM) History() *History { return f.history }

// Halted closes when a committed entry cannot be applied. To skip it would be to diverge from the other
// replicas, so the FSM refuses all further work, and its server must stop.
func (f *FSM) Halted() <-chan struct{} { return f.health.Done() }

// Err says why the FSM has halted, or is nil.
func (f *FSM) Err() error { return context.Cause(f.health) }

// SnapshotDue signals that the log has outgrown the last snapshot. Taking one then bounds the log
// and the time of a restart by the size of the state, at a constant cost for each byte logged.
func (f *FSM) SnapshotDue() <-chan struct{} { return f.due }

// OwesSnapshot holds from the moment that a snapshot falls due until one has been written.
func (f *FSM) OwesSnapshot() bool {
	return f.logBytes.Load()-f.savedBytes.Load() >= max(leastLogBytes, f.snapshotBytes.Load())
}

// StoreConfiguration keeps nothing. Without it Raft would not count a change of members as applied,
// and would refuse snapshots until the next plan.
func (*FSM) StoreConfiguration(uint64, raft.Configuration) {}

// Apply answers with nil, with an error that is state.ErrStalePlan, or with Err.
func (f *FSM) Apply(entry *raft.Log) any {
	if err := f.Err(); err != nil {
		return err
	}
	f.count(len(entry.Data))
	return f.Replay(entry)
}

// Applied is the index of the last entry of Raft's log that the FSM was given.
func (f *FSM) Applied() uint64 { return f.applied.Load() }

// Replay applies a committed entry ahead of Raft. When Raft comes to it, its plan no longer follows the state and is passed over.
func (f *FSM) Replay(entry *raft.Log) error {
	defer f.applied.Store(max(f.applied.Load(), entry.Index))
	plan, err := DecodePlan(entry.Data, f.keys)
	switch {
	case err != nil:
	case plan.Restores:
		err = f.restoreBackup(plan)
	default:
		err = f.history.record(plan, f.store.Apply)
	}
	if err == nil || errors.Is(err, state.ErrStalePlan) {
		return err
	}
	f.halt(fmt.Errorf("cannot apply entry %d of the Raft log: %w", entry.Index, err))
	return f.Err()
}

func (f *FSM) count(entryBytes int) {
	f.logBytes.Add(int64(entryBytes))
	if !f.OwesSnapshot() {
		return
	}
	select {
	case f.due <- struct{}{}:
	default:
	}
}

// Snapshot only captures a view, since entries wait while it runs.
func (f *FSM) Snapshot() (raft.FSMSnapshot, error) {
	if err := f.Err(); err != nil {
		return nil, err
	}
	return &capture{fsm: f, view: f.store.View(), logBytes: f.logBytes.Load()}, nil
}

// Restore replaces the state by a snapshot's, or leaves it as it is.
func (f *FSM) Restore(from io.ReadCloser) error {
	defer from.Close()
	size, err := f.load(from)
	if err != nil {
		return err
	}
	f.savedBytes.Store(f.logBytes.Load())
	f.snapshotBytes.Store(size)
	return nil
}

func (f *FSM) load(snapshot io.Reader) (size int64, err error) {
	err = f.history.restart(func() (structs.Index, error) {
		err := f.store.Restore(func(put func(structs.Row)) (err error) {
			size, err = readSnapshot(snapshot, f.keys, put)
			return err
		})
		return f.store.View().Cluster().Index, err
	})
	return size, err
}

// capture is a snapshot that is yet to be written.
type capture struct {
	fsm      *FSM
	view     *state.View
	logBytes int64
}

func (c *capture) Persist(sink raft.SnapshotSink) error {
	_, size, err := writeSnapshot(sink, c.view, c.fsm.keys)
	if err != nil {
		return errors.Join(err, sink.Cancel())
	}
	if err := sink.Close(); err != nil {
		return err
	}
	c.fsm.savedBytes.Store(c.logBytes)
	c.fsm.snapshotBytes.Store(size)
	return nil
}

func (*capture) Release() {}
