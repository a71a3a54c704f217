package raftstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/weirflow/weir/internal/disk"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// mappedBytes is about how much of bolt's file is read or written before its pages are released. Bolt maps the file,
// so every page that it has touched would otherwise count as the server's memory.
const mappedBytes = 4 << 20

// boltFile is the bolt database with the log's entries and the server's values. It can be rewritten while it is in use.
type boltFile struct {
	path string
	// mu is read-locked while db is used, and write-locked while db is replaced or its pages are released.
	mu sync.RWMutex
	db *raftboltdb.BoltStore
	// touched counts the bytes since the last release.
	touched atomic.Int64
}

// touch counts bytes that were read or written. The caller must not hold mu.
func (f *boltFile) touch(bytes int) {
	if touched := f.touched.Add(int64(bytes)); touched < mappedBytes {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.touched.Store(0)
	releasePages(f.path)
}

func openBolt(path string) (*raftboltdb.BoltStore, error) {
	_, statErr := os.Stat(path)
	if err := checkBolt(path); err != nil {
		return nil, err
	}
	// With bolt's default free list, every append slows down once a long log has been cut.
	options := &bbolt.Options{NoFreelistSync: true, FreelistType: bbolt.FreelistMapType, Timeout: time.Second}
	db, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: options})
	if err == nil {
		return db, nil
	}
	if statErr != nil && disk.IsFull(err) {
		_ = os.Remove(path) // The next start would take half a new file for a damaged one.
	}
	return nil, fmt.Errorf("opening the Raft log %s: %w", path, err)
}

// rewrite replaces the file by a copy of its live data, because bolt leaves deleted entries in its free pages.
func (f *boltFile) rewrite() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	draft := f.path + ".new"
	if err := os.RemoveAll(draft); err != nil {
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
	return errors.Join(disk.Sync(filepath.Dir(f.path)), old.Close())
}

func copyBolt(to, from *raftboltdb.BoltStore) error {
	first, last, err := bounds(from)
	values, valuesErr := from.Get([]byte(valuesKey))
	if err := errors.Join(err, valuesErr); err != nil {
		return err
	}
	var entries []*raft.Log
	for index, size := first, 0; index <= last; index++ {
		if size >= mappedBytes {
			if err := to.StoreLogs(entries); err != nil {
				return err
			}
			entries, size = nil, 0
		}
		entry := new(raft.Log)
		if err := from.GetLog(index, entry); err == nil {
			entries, size = append(entries, entry), size+len(entry.Data)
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

// entrySum is the checksum that is stored in an entry's Extensions, which nothing else uses.
// A plan has a checksum of its own, but that covers neither the entry's index, term and type, nor changes of members.
func entrySum(entry *raft.Log) []byte {
	head := append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, entry.Index), entry.Term), byte(entry.Type))
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, entry.Data))
}

func (f *boltFile) GetLog(index uint64, entry *raft.Log) error {
	defer func() { f.touch(envelopeBytes + len(entry.Data)) }()
	f.mu.RLock()
	defer f.mu.RUnlock()
	*entry = raft.Log{}
	switch err := f.db.GetLog(index, entry); {
	case errors.Is(err, raft.ErrLogNotFound):
		return err
	case err != nil:
		return damaged(f.path, fmt.Errorf("entry %d cannot be read: %w", index, err))
	case entry.Index != index || !bytes.Equal(entry.Extensions, entrySum(entry)):
		return damaged(f.path, fmt.Errorf("the checksum of entry %d does not match", index))
	}
	entry.Extensions = nil
	return nil
}

func (f *boltFile) StoreLog(entry *raft.Log) error { return f.StoreLogs([]*raft.Log{entry}) }

func (f *boltFile) StoreLogs(entries []*raft.Log) error {
	summed, size := make([]*raft.Log, len(entries)), 0
	for i, entry := range entries {
		summed[i] = new(*entry)
		summed[i].Extensions = entrySum(entry)
		size += envelopeBytes + len(entry.Data)
	}
	defer f.touch(size) // Bolt reads the pages that it rewrites.
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.db.StoreLogs(summed)
}

func (f *boltFile) DeleteRange(first, last uint64) error {
	defer f.touch(mappedBytes)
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
