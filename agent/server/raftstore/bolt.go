package raftstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/weirflow/weir/agent/durable"
	"github.com/weirflow/weir/internal/disk"
)

// boltFile is the file of the log and of the server's values. It can be rewritten while it is in use.
type boltFile struct {
	path string
	// mu is held to read while db is used, and to write while it is replaced.
	mu sync.RWMutex
	db *raftboltdb.BoltStore
}

func openBolt(path string) (*raftboltdb.BoltStore, error) {
	_, absent := os.Stat(path)
	if err := checkBolt(path); err != nil {
		return nil, err
	}
	// With bolt's default free list, every append slows down once a long log has been cut.
	options := &bbolt.Options{NoFreelistSync: true, FreelistType: bbolt.FreelistMapType, Timeout: lockWait}
	db, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: options})
	if err == nil {
		return db, nil
	}
	if absent != nil && disk.IsFull(err) {
		_ = os.Remove(path) // The next start would take half a new file for a damaged one.
	}
	return nil, fmt.Errorf("opening the Raft log %s: %w", path, err)
}

// rewrite replaces the file by one that has only what is live. Bolt itself leaves deleted entries in its free pages.
func (f *boltFile) rewrite() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	draft := f.path + ".new"
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	next, err := openBolt(draft)
	if err != nil {
		return err
	}
	err = copyBolt(next, f.db)
	if err == nil {
		err = os.Rename(draft, f.path)
	}
	if err != nil {
		return errors.Join(err, next.Close(), os.Remove(draft))
	}
	old := f.db
	f.db = next
	return errors.Join(durable.SyncFolderOf(f.path), old.Close())
}

func copyBolt(to, from *raftboltdb.BoltStore) error {
	first, err := from.FirstIndex()
	last, lastErr := from.LastIndex()
	values, valuesErr := from.Get([]byte(valuesKey))
	if err := errors.Join(err, lastErr, valuesErr); err != nil {
		return err
	}
	var entries []*raft.Log
	for index := first; index <= last; index++ {
		entry := new(raft.Log)
		if err := from.GetLog(index, entry); err == nil {
			entries = append(entries, entry)
		} else if !errors.Is(err, raft.ErrLogNotFound) {
			return err
		}
	}
	return errors.Join(to.StoreLogs(entries), to.Set([]byte(valuesKey), values))
}

func (f *boltFile) FirstIndex() (uint64, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.db.FirstIndex()
}

func (f *boltFile) LastIndex() (uint64, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.db.LastIndex()
}

func (f *boltFile) GetLog(index uint64, entry *raft.Log) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.db.GetLog(index, entry)
}

func (f *boltFile) StoreLog(entry *raft.Log) error { return f.StoreLogs([]*raft.Log{entry}) }

func (f *boltFile) StoreLogs(entries []*raft.Log) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.db.StoreLogs(entries)
}

func (f *boltFile) DeleteRange(first, last uint64) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.db.DeleteRange(first, last)
}

func (f *boltFile) Get(key []byte) ([]byte, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.db.Get(key)
}

func (f *boltFile) Set(key, value []byte) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.db.Set(key, value)
}

func (f *boltFile) close() error { return f.db.Close() }
