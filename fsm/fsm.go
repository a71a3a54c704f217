// Package fsm connects Raft to the state: it applies plans, takes and restores snapshots, and defines the
// stored format of both. It evaluates nothing, so a change to the scheduler never changes a replay.
// Start with FSM.Apply. entry.go and snapshot.go describe the two formats, and checkpoint.go Raft's snapshots.
package fsm

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/state"
)

// minLogBytes is how much the log must grow before the next snapshot, however small the state is.
const minLogBytes = 4 << 20

// FSM is the raft.FSM of a store.
type FSM struct {
	store   *state.Store
	changes *Changes
	keys    encryption.Keyring

	// halted is cancelled by the first entry that cannot be applied.
	halted context.Context
	halt   context.CancelCauseFunc

	// logBytes is the size of all entries applied, of which the last snapshot covers savedBytes. snapshotBytes is that snapshot's size.
	logBytes, savedBytes, snapshotBytes atomic.Int64
	due                                 chan struct{}
	applied                             atomic.Uint64
}

// New returns the FSM that writes store. Nothing else may write it.
func New(store *state.Store, keys encryption.Keyring) *FSM {
	f := &FSM{store: store, keys: keys, changes: newChanges(store.View().Cluster().Index), due: make(chan struct{}, 1)}
	f.halted, f.halt = context.WithCancelCause(context.Background())
	return f
}

// Changes tells which steps the latest plans wrote.
func (f *FSM) Changes() *Changes { return f.changes }

// Halted closes when a committed entry cannot be applied. Skipping it would make this replica differ from
// the others, so the FSM refuses all further work, and its server must stop.
func (f *FSM) Halted() <-chan struct{} { return f.halted.Done() }

// Halt stops the FSM for a fault of its store that somebody else has met.
func (f *FSM) Halt(cause error) { f.halt(cause) }

// Err says why the FSM has halted, or is nil.
func (f *FSM) Err() error { return context.Cause(f.halted) }

// SnapshotDue signals that the log has outgrown the last snapshot. Taking one then bounds the log
// and the time of a restart by the size of the state, at a constant cost for each byte logged.
func (f *FSM) SnapshotDue() <-chan struct{} { return f.due }

// OwesSnapshot is true from the moment that a snapshot falls due until one has been written.
func (f *FSM) OwesSnapshot() bool {
	return f.logBytes.Load()-f.savedBytes.Load() >= max(minLogBytes, f.snapshotBytes.Load())
}

// StoreConfiguration keeps nothing. Without it Raft would not count a change of members as applied,
// and would refuse snapshots until the next plan.
func (*FSM) StoreConfiguration(uint64, raft.Configuration) {}

// Apply applies a committed entry. It returns nil, state.ErrStalePlan, or the error that has halted the FSM.
func (f *FSM) Apply(entry *raft.Log) any {
	if err := f.Err(); err != nil {
		return err
	}
	f.logBytes.Add(int64(len(entry.Data)))
	defer f.signalIfDue()
	return f.Replay(entry)
}

func (f *FSM) signalIfDue() {
	if f.OwesSnapshot() {
		select {
		case f.due <- struct{}{}:
		default:
		}
	}
}

// Spill is the store's. What leaves the memory would make the next snapshot smaller, so it brings that forward.
// Otherwise every restart would load a huge workflow again, long after it had finished.
func (f *FSM) Spill(keep int) (more bool, err error) {
	bytes, more, err := f.store.Spill(keep)
	stale := min(int64(bytes), max(f.snapshotBytes.Load(), 0))
	f.snapshotBytes.Add(-stale)
	f.logBytes.Add(stale)
	f.signalIfDue()
	return more, err
}

// Applied is the highest index of Raft's log that the FSM was given.
func (f *FSM) Applied() uint64 { return f.applied.Load() }

// Replay applies a committed entry, and may do so before Raft does. Raft's own Apply then finds the plan stale, and changes nothing.
func (f *FSM) Replay(entry *raft.Log) error {
	defer f.applied.Store(max(f.applied.Load(), entry.Index))
	plan, err := DecodePlan(entry.Data, f.keys)
	if err == nil && plan.Restores {
		err = f.restoreBackup(plan)
	} else if err == nil {
		err = f.changes.record(plan, f.store.Apply)
	}
	if err == nil || errors.Is(err, state.ErrStalePlan) {
		return err
	}
	f.halt(fmt.Errorf("cannot apply entry %d of the Raft log: %w", entry.Index, err))
	return f.Err()
}
