package raftstore

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/fsm"
)

// When hashicorp/raft installs a snapshot it keeps the follower's log, even one that disagrees with it. The follower then
// refuses all that comes after the snapshot and is sent it again for ever (hashicorp/raft#697), and as a leader it could
// hand on entries that were never committed. Emptying the log, as Raft does for a MonotonicLogStore, ends in the same loop,
// since Raft still remembers its last entry. So the log is anchored: it always holds an entry with the newest snapshot's
// index and term. If that entry has to be made up, all before it are deleted.

// anchoredLog is a log from which Raft cannot delete the anchor, the entry at the newest snapshot's index.
type anchoredLog struct {
	raft.LogStore
	anchor atomic.Uint64
	holds  *logHolds
}

func (l *anchoredLog) DeleteRange(first, last uint64) error {
	// A range that reaches past the anchor holds entries that a new leader has replaced.
	if anchor := l.anchor.Load(); last <= anchor {
		last = min(last, anchor-1, l.holds.first()-1)
		if last < first {
			return nil
		}
	}
	return l.LogStore.DeleteRange(first, last)
}

// anchorAt anchors the log at a snapshot. Raft itself replaces any entries after it that the leader does not have.
// The anchor is never sent to a follower, because the entry before it is gone.
func (l *anchoredLog) anchorAt(index, term uint64) error {
	if index < l.anchor.Load() {
		return nil
	}
	l.anchor.Store(index)
	first, err := l.FirstIndex()
	if err != nil || first > index {
		return err
	}
	var entry raft.Log
	switch err := l.GetLog(index, &entry); {
	case err == nil && entry.Term == term:
		return nil
	case err != nil && !errors.Is(err, raft.ErrLogNotFound):
		return err
	}
	if first != 0 && first < index {
		if err := l.LogStore.DeleteRange(first, index-1); err != nil {
			return err
		}
	}
	return l.StoreLog(&raft.Log{Index: index, Term: term, Type: raft.LogNoop})
}

// anchoringSnapshots anchors the log at each snapshot that is stored.
type anchoringSnapshots struct {
	raft.SnapshotStore
	store *Store
}

func (s anchoringSnapshots) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, peers raft.Transport) (raft.SnapshotSink, error) {
	began := time.Now()
	// A snapshot that was overtaken by a newer one would take the state back to before the log's first entry.
	if newest := s.store.Logs.anchor.Load(); index < newest {
		return nil, fmt.Errorf("the snapshot at entry %d is older than the one at %d", index, newest)
	}
	sink, err := s.SnapshotStore.Create(version, index, term, members, membersIndex, peers)
	if err != nil {
		return nil, err
	}
	return &anchoringSink{SnapshotSink: sink, store: s.store, index: index, term: term, began: began}, nil
}

type anchoringSink struct {
	raft.SnapshotSink
	store       *Store
	index, term uint64
	began       time.Time
	// reported is needed because both the FSM and Raft close a sink.
	reported sync.Once
}

// Attach implements fsm.CheckpointSink.
func (s *anchoringSink) Attach(checkpoint string) error {
	if sink, ok := s.SnapshotSink.(fsm.CheckpointSink); ok {
		return sink.Attach(checkpoint)
	}
	return nil // A store in memory has a history only if its snapshots are never read.
}

func (s *anchoringSink) Close() error {
	if err := s.SnapshotSink.Close(); err != nil {
		return err
	}
	err := s.store.Logs.anchorAt(s.index, s.term)
	if err == nil && s.store.OnSnapshot != nil {
		s.reported.Do(func() { s.store.OnSnapshot(time.Since(s.began)) })
	}
	return err
}
