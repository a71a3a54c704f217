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
)

const (
	logFile       = "raft.db"
	tailFile      = "raft.journal"
	termKey       = "CurrentTerm"
	cachedEntries = 512
	lockWait      = time.Second
)

// Store is where Raft keeps its log, its votes and its snapshots.
type Store struct {
	dir       string
	Logs      *anchoredLog
	Stable    raft.StableStore
	Snapshots raft.SnapshotStore
	// tail and db are nil in memory.
	tail *tailedLog
	db   *boltFile
}

func Open(dir string, log hclog.Logger) (*Store, error) {
	if dir == "" {
		memory := raft.NewInmemStore()
		return newStorage("", memory, memory, raft.NewInmemSnapshotStore()), nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	snapshots, err := openSnapshots(dir, log)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, logFile)
	db, err := openBolt(path)
	if err != nil {
		return nil, err
	}
	file := &boltFile{path: path, db: db}
	values, err := openValues(file)
	if err != nil {
		return nil, errors.Join(damaged(path, err), db.Close())
	}
	tail, err := openTail(dir, summedLog{file, path}, values)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	logs, _ := raft.NewLogCache(cachedEntries, tail) // It fails only on a size below one.
	s := newStorage(dir, logs, values, snapshots)
	s.tail, s.db = tail, file
	return s, nil
}

func newStorage(dir string, logs raft.LogStore, stable raft.StableStore, snapshots raft.SnapshotStore) *Store {
	anchored := &anchoredLog{LogStore: logs}
	return &Store{dir: dir, Logs: anchored, Stable: stable, Snapshots: anchoringSnapshots{snapshots, anchored}}
}

func (s *Store) Close() error {
	if s.tail == nil {
		return nil
	}
	return errors.Join(s.tail.close(), s.db.close())
}

// Reserve fails if the log could not take an entry of n bytes.
func (s *Store) Reserve(n int) error {
	if s.tail == nil {
		return nil
	}
	return s.tail.makeRoom(n)
}

// WriteError is why the last write to the log failed, if it did.
func (s *Store) WriteError() error {
	if s.tail == nil {
		return nil
	}
	return s.tail.last.err()
}

// restore loads the newest snapshot, and checks that the log goes on from there.
// Left to itself, Raft would pass over a snapshot that it cannot read, and not return the reason.
func (s *Store) restore(fsm raft.FSM) error {
	snapshots, err := s.Snapshots.List()
	if err != nil {
		return fmt.Errorf("listing the snapshots in %s: %w", s.dir, err)
	}
	var reached, reachedTerm uint64
	if len(snapshots) > 0 {
		newest := snapshots[0]
		path := filepath.Join(s.dir, snapshotsDir, newest.ID, stateFile)
		_, content, err := s.Snapshots.Open(newest.ID)
		if _, unreadable := errors.AsType[*os.PathError](err); err != nil && !unreadable {
			return damaged(path, fmt.Errorf("it does not match the checksum in %s", metaFile))
		} else if err == nil {
			err = fsm.Restore(content)
		}
		if err != nil {
			return fmt.Errorf("cannot load the snapshot %s: %w", path, err)
		}
		reached, reachedTerm = newest.Index, newest.Term
	}
	if err := s.checkLog(reached); err != nil || reached == 0 {
		return err
	}
	// A crash may have come between a snapshot and its anchor.
	return s.Logs.agreeWith(reached, reachedTerm)
}

// checkLog reads every entry, since Raft panics on one that it cannot. The snapshot stands for those up to reached.
func (s *Store) checkLog(reached uint64) error {
	path := filepath.Join(s.dir, logFile)
	first, err := s.Logs.FirstIndex()
	last, lastErr := s.Logs.LastIndex()
	switch {
	case err != nil || lastErr != nil:
		return fmt.Errorf("reading the Raft log %s: %w", path, cmp.Or(err, lastErr))
	case first == 0 && reached > 0 && s.term() == 0:
		return damaged(path, errors.New("it is missing or empty, though there is a snapshot"))
	case first == 0 && last == 0:
		return nil
	}
	var entry raft.Log
	// Only a sound entry says where the log begins.
	if err := s.Logs.GetLog(first, &entry); err == nil && first > reached+1 {
		return damaged(filepath.Join(s.dir, snapshotsDir), fmt.Errorf("the snapshot of the entries before %d is missing", first))
	}
	for index := first; index <= last; index++ {
		switch err := s.Logs.GetLog(index, &entry); {
		case err != nil && !errors.Is(err, raft.ErrLogNotFound):
			return err
		case err != nil && index > reached:
			return damaged(path, fmt.Errorf("entry %d is missing", index))
		}
	}
	return nil
}

func (s *Store) term() uint64 {
	term, _ := s.Stable.GetUint64([]byte(termKey))
	return term
}

// IsNew reports whether the log has yet to get its first entry.
func (s *Store) IsNew() (bool, error) {
	last, err := s.Logs.LastIndex()
	if err != nil || last > 0 {
		return false, err
	}
	// A crash in the middle of founding leaves a term but no entry, which Raft would take for an existing cluster.
	// No vote is forgotten with it, since the first election is for term 2.
	if s.term() == 1 {
		err = s.Stable.SetUint64([]byte(termKey), 0)
	}
	return true, err
}
