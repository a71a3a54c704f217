package raftstore

import (
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/structs/limits"
)

// Raft counts entries, whatever their size. It reads 64 for each append to a follower, and up to 8,192 ahead of the FSM.
// So it is given large commands without their data, which it never looks at. The data is read only where it is used:
// by FillBatch as an append is sent, and by lazyFSM as an entry is applied.

// LazyLog is the log as Raft sees it. Raft's TrailingLogs must be zero, since this log chooses what trails a snapshot.
type LazyLog struct {
	*anchoredLog
	cache *cachedLog
	// trailingBytes bounds the large commands that stay after a snapshot has covered them.
	trailingBytes int
}

// GetLog leaves out the data of a large command.
func (l *LazyLog) GetLog(index uint64, entry *raft.Log) error {
	if large, isLarge := l.cache.summarize(index); isLarge {
		*entry = raft.Log{Index: index, Term: large.term, Type: raft.LogCommand}
		return nil
	}
	return l.anchoredLog.GetLog(index, entry)
}

// fill returns an entry from GetLog with its data. It fails with raft.ErrLogNotFound if the entry has been deleted or replaced since.
func (l *LazyLog) fill(entry *raft.Log) (*raft.Log, error) {
	if entry.Type != raft.LogCommand || entry.Data != nil {
		return entry, nil
	}
	whole := new(raft.Log)
	if err := l.anchoredLog.GetLog(entry.Index, whole); err != nil {
		return nil, err
	}
	if whole.Term != entry.Term || whole.Type != entry.Type {
		return nil, raft.ErrLogNotFound
	}
	return whole, nil
}

// FillBatch returns, with their data, as many of the entries as fit in one append. That is at least one.
func (l *LazyLog) FillBatch(entries []*raft.Log) (_ []*raft.Log, err error) {
	bytes := 0
	for i, entry := range entries {
		large, _ := l.cache.summarize(entry.Index)
		bytes += max(large.bytes, len(entry.Data))
		if i > 0 && bytes > limits.RaftAppendBytes.Max {
			return entries[:i], nil
		}
		if entries[i], err = l.fill(entry); err != nil {
			return nil, fmt.Errorf("reading entry %d: %w", entry.Index, err)
		}
	}
	return entries, nil
}

// DeleteRange spares the last of the entries that a snapshot covers, for followers that are a little behind.
func (l *LazyLog) DeleteRange(first, last uint64) error {
	if last > l.anchor.Load() {
		return l.anchoredLog.DeleteRange(first, last)
	}
	for entries, bytes := 0, 0; last >= max(first, 1); last-- {
		large, _ := l.cache.summarize(last)
		entries, bytes = entries+1, bytes+large.bytes
		if entries > limits.RaftTrailingEntries.Max || bytes > l.trailingBytes {
			return l.anchoredLog.DeleteRange(first, last)
		}
	}
	return nil
}

// FSM returns machine as a Raft on this log must be given it.
func (l *LazyLog) FSM(machine *fsm.FSM) raft.FSM { return &lazyFSM{FSM: machine, log: l} }

type lazyFSM struct {
	*fsm.FSM
	log *LazyLog
	// awaitsRestore is set once an entry has been skipped.
	awaitsRestore bool
}

func (f *lazyFSM) Apply(entry *raft.Log) any {
	whole, err := f.log.fill(entry)
	switch covered := entry.Index <= f.log.anchor.Load(); {
	case covered && (f.awaitsRestore || errors.Is(err, raft.ErrLogNotFound)):
		// The leader's snapshot has replaced the log while this entry was queued, and its restore is queued behind.
		f.awaitsRestore = true
		return nil
	case f.awaitsRestore:
		err = errors.New("the snapshot before it was not restored")
	case err == nil:
		return f.FSM.Apply(whole)
	}
	f.Halt(fmt.Errorf("cannot apply entry %d of the Raft log: %w", entry.Index, err))
	return f.Err()
}

func (f *lazyFSM) Restore(snapshot io.ReadCloser) error {
	err := f.FSM.Restore(snapshot)
	f.awaitsRestore = f.awaitsRestore && err != nil
	return err
}
