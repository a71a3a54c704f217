// Package raftstore keeps a server's Raft log, term, vote and snapshots. It refuses damaged files, and loses nothing
// on a full disk. Start with Open, which stacks the layers. From the top, those of the log are:
//
//	lazy.go    bounds by bytes what Raft reads at once, and what trails a snapshot
//	anchor.go  keeps the log in agreement with the newest snapshot
//	cache.go   keeps the newest entries in memory
//	wal.go     appends new entries to a write-ahead log, with one sync each
//	bolt.go    holds the older entries, with checksums, and the values of values.go
//
// snapshots.go keeps the snapshots, and transfer.go sends and receives those that have a checkpoint of the history.
package raftstore

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/journal"
	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/structs/limits"
)

const (
	boltName = "raft.db"
	walName  = "raft.journal"
)

var (
	errDamaged  = errors.New("is damaged")
	errDiskFull = errors.New("the server's disk is full")
)

func damaged(path string, cause error) error { return fmt.Errorf("%s %w: %w", path, errDamaged, cause) }

// IsDamage reports whether err means that stored data is not as it was written.
func IsDamage(err error) bool {
	return errors.Is(err, errDamaged) || errors.Is(err, fsm.ErrCorrupt) || errors.Is(err, journal.ErrCorrupt)
}

// WrapFullDisk makes an error that comes from a full disk say so. It returns any other error as it is.
func WrapFullDisk(err error) error {
	if disk.IsFull(err) && !errors.Is(err, errDiskFull) {
		return fmt.Errorf("%w: %w", errDiskFull, err)
	}
	return err
}

// Store holds the three stores that Raft needs. It must be closed, after Raft has stopped.
type Store struct {
	// Logs has whole entries, and Lazy is the same log for Raft.
	Logs      *anchoredLog
	Lazy      *LazyLog
	Stable    raft.StableStore
	Snapshots raft.SnapshotStore
	// OnSnapshot, if set, is told how long each snapshot took to write, whether it was taken here or sent by the leader.
	OnSnapshot func(time.Duration)

	dir string
	// wal and bolt are nil for a store in memory.
	wal  *walLog
	bolt *boltFile
}

// Open opens or creates the store in dir. If dir is empty, the store is kept in memory.
func Open(dir string, log hclog.Logger) (*Store, error) {
	s := &Store{dir: dir}
	if dir == "" {
		memory := raft.NewInmemStore()
		s.stackLogs(memory, &logHolds{}, limits.RaftCacheBytes)
		s.Stable, s.Snapshots = memory, anchoringSnapshots{raft.NewInmemSnapshotStore(), s}
		return s, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	snapshots, err := openSnapshots(dir, log)
	if err != nil {
		return nil, err
	}
	s.bolt = &boltFile{path: filepath.Join(dir, boltName)}
	if s.bolt.db, err = openBolt(s.bolt.path); err != nil {
		return nil, err
	}
	values, err := openValues(s.bolt)
	if err != nil {
		return nil, errors.Join(damaged(s.bolt.path, err), s.bolt.db.Close())
	}
	if s.wal, err = openWAL(dir, s.bolt, values); err != nil {
		return nil, errors.Join(err, s.bolt.db.Close())
	}
	s.stackLogs(s.wal, snapshots.holds, limits.RaftTrailingBytes)
	s.Stable, s.Snapshots = values, anchoringSnapshots{snapshots, s}
	return s, nil
}

func (s *Store) stackLogs(bottom raft.LogStore, holds *logHolds, trailing limits.Limit) {
	cache := newCachedLog(bottom)
	s.Logs = &anchoredLog{LogStore: cache, holds: holds}
	s.Lazy = &LazyLog{anchoredLog: s.Logs, cache: cache, trailingBytes: trailing.Max}
}

func (s *Store) Close() error {
	if s.wal == nil {
		return nil
	}
	return errors.Join(s.wal.close(), s.bolt.db.Close())
}

// Reserve takes the room on disk for an entry of n bytes. A leader calls it first, since Raft steps down if an append fails.
func (s *Store) Reserve(n int) error {
	if s.wal == nil {
		return nil
	}
	return s.wal.reserve(n)
}

// WriteError is the result of the latest write to the log.
func (s *Store) WriteError() error {
	if s.wal == nil || s.wal.lastWrite.Load() == nil {
		return nil
	}
	return *s.wal.lastWrite.Load()
}

// IsEmpty reports whether the log has yet to get its first entry. If so, it also clears the term that a crash
// in the middle of founding leaves, which Raft would take for an existing cluster.
func (s *Store) IsEmpty() (bool, error) {
	last, err := s.Logs.LastIndex()
	if err != nil || last > 0 {
		return false, err
	}
	// No vote is forgotten with this term, since the first election is for term 2.
	if s.term() == 1 {
		err = s.Stable.SetUint64([]byte(termKey), 0)
	}
	return true, err
}

func (s *Store) term() uint64 {
	term, _ := s.Stable.GetUint64([]byte(termKey))
	return term
}

// bounds returns the first and the last index of a log.
func bounds(log raft.LogStore) (first, last uint64, err error) {
	first, firstErr := log.FirstIndex()
	last, lastErr := log.LastIndex()
	return first, last, cmp.Or(firstErr, lastErr)
}

// Scrub removes what was written before the cluster began to encrypt with the key keyID: the older entries of the log,
// and the pages that bolt has freed. The caller has just taken a snapshot, which must cover the entry at applied.
func (s *Store) Scrub(keyID string, applied uint64) error {
	// A snapshot gets its index from Raft, which after a restart is behind the state until a leader says what is committed.
	snapshotIndex := s.Logs.anchor.Load()
	if snapshotIndex < applied {
		return errors.New("the snapshot does not yet reach the first entry under the present key")
	}
	if s.Logs.holds.first() < snapshotIndex {
		return errors.New("another server still needs the older entries")
	}
	first, err := s.Logs.FirstIndex()
	if err != nil {
		return err
	}
	if err := s.Logs.DeleteRange(first, snapshotIndex); err != nil {
		return err
	}
	if err := s.bolt.rewrite(); err != nil {
		return err
	}
	return s.Stable.Set([]byte(scrubbedKey), []byte(keyID))
}

// EncryptedWith is the ID of the key of the last Scrub. It is empty if the disk may hold data in clear or under another key.
func (s *Store) EncryptedWith() string {
	id, _ := s.Stable.Get([]byte(scrubbedKey))
	return string(id)
}

// RecordKeys saves the folder of the server's keys, and forgets a Scrub for another key.
func (s *Store) RecordKeys(keys *certs.Keys) error {
	if s.KeysDir() != keys.Dir {
		if err := s.Stable.Set([]byte(tlsDirKey), []byte(keys.Dir)); err != nil {
			return err
		}
	}
	if id := s.EncryptedWith(); id != "" && id != keys.Data.ID() {
		return s.Stable.Set([]byte(scrubbedKey), nil)
	}
	return nil
}

// KeysDir is the folder that RecordKeys saved, where `weir operator raft recover` looks for the keys.
func (s *Store) KeysDir() string {
	dir, _ := s.Stable.Get([]byte(tlsDirKey))
	return string(dir)
}
