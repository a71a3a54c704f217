package server

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

const (
	logFile       = "raft.db"
	tailFile      = "raft.journal"
	termKey       = "CurrentTerm"
	cachedEntries = 512
	lockWait      = time.Second
	// keptSnapshots is one because the log no longer reaches back to an older one.
	keptSnapshots = 1
)

// storage is where Raft keeps its log, its votes and its snapshots.
type storage struct {
	dir       string
	logs      *anchoredLog
	stable    raft.StableStore
	snapshots raft.SnapshotStore
	close     func() error
}

func openStorage(dir string, log hclog.Logger) (*storage, error) {
	if dir == "" {
		memory := raft.NewInmemStore()
		return newStorage("", memory, memory, raft.NewInmemSnapshotStore(), func() error { return nil }), nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(dir, keptSnapshots, log)
	if err != nil {
		return nil, fmt.Errorf("opening the snapshots in %s: %w", dir, err)
	}
	if err := removeUnfinishedSnapshots(dir); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, logFile)
	if err := checkWhole(path); err != nil {
		return nil, fmt.Errorf("cannot use the Raft log %s: %w", path, err)
	}
	// With bolt's default free list, every append slows down once a long log has been cut.
	options := &bbolt.Options{NoFreelistSync: true, FreelistType: bbolt.FreelistMapType, Timeout: lockWait}
	db, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: options})
	if err != nil {
		return nil, fmt.Errorf("opening the Raft log %s: %w", path, err)
	}
	tailed, err := openTail(filepath.Join(dir, tailFile), db, db)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot use the end of the Raft log, %s: %w", filepath.Join(dir, tailFile), err), db.Close())
	}
	logs, _ := raft.NewLogCache(cachedEntries, tailed) // It fails only on a size below one.
	return newStorage(dir, logs, db, snapshots, func() error { return errors.Join(tailed.close(), db.Close()) }), nil
}

func newStorage(dir string, logs raft.LogStore, stable raft.StableStore, snapshots raft.SnapshotStore, closer func() error) *storage {
	anchored := &anchoredLog{LogStore: logs}
	return &storage{dir: dir, logs: anchored, stable: stable, snapshots: anchoringSnapshots{snapshots, anchored}, close: closer}
}

// checkWhole refuses a log whose file was cut short. Bolt maps the file, so it would crash on a missing page.
func checkWhole(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return nil // The log is new, or opening it will say what is wrong.
	}
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: lockWait})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > info.Size() {
			return fmt.Errorf("it is cut short, to %d of its %d bytes", info.Size(), tx.Size())
		}
		return nil
	})
}

// removeUnfinishedSnapshots clears what a crash left half written, which Raft would keep for ever.
func removeUnfinishedSnapshots(dir string) error {
	dir = filepath.Join(dir, "snapshots")
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if err == nil && filepath.Ext(entry.Name()) == ".tmp" {
			err = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
	return err
}

// restore loads the newest snapshot, and checks that the log goes on from there.
// Left to itself, Raft would pass over a snapshot that it cannot read, and not return the reason.
func (s *storage) restore(fsm raft.FSM) error {
	snapshots, err := s.snapshots.List()
	if err != nil {
		return fmt.Errorf("listing the snapshots in %s: %w", s.dir, err)
	}
	var reached, reachedTerm uint64
	if len(snapshots) > 0 {
		newest := snapshots[0]
		_, content, err := s.snapshots.Open(newest.ID)
		if err == nil {
			err = fsm.Restore(content)
		}
		if err != nil {
			return fmt.Errorf("cannot load the snapshot %s: %w", filepath.Join(s.dir, "snapshots", newest.ID), err)
		}
		reached, reachedTerm = newest.Index, newest.Term
	}
	first, err := s.logs.FirstIndex()
	switch {
	case err != nil:
		return fmt.Errorf("reading the Raft log in %s: %w", s.dir, err)
	case first > reached+1:
		return fmt.Errorf("the Raft log in %s begins at entry %d, and the snapshot of those before it is missing or damaged", s.dir, first)
	case reached == 0:
		return nil
	case first == 0 && s.term() == 0:
		return fmt.Errorf("%s has a snapshot, but its Raft log %s is missing or empty", s.dir, logFile)
	}
	// A crash may have come between a snapshot and its anchor.
	return s.logs.agreeWith(reached, reachedTerm)
}

func (s *storage) term() uint64 {
	term, _ := s.stable.GetUint64([]byte(termKey)) // An absent key is an error.
	return term
}

// isNew reports whether the log has yet to get its first entry.
func (s *storage) isNew() (bool, error) {
	last, err := s.logs.LastIndex()
	if err != nil || last > 0 {
		return false, err
	}
	// A crash in the middle of founding leaves a term but no entry, which Raft would take for an existing cluster.
	// No vote is forgotten with it, since the first election is for term 2.
	if s.term() == 1 {
		err = s.stable.SetUint64([]byte(termKey), 0)
	}
	return true, err
}
