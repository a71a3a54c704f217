package raftstore

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/journal"
	"github.com/weirflow/weir/internal/msgpack"
)

// walLog is a Raft log with a write-ahead log (WAL) in front of bolt. Bolt needs two syncs and several pages for each
// write, and the WAL only one sync and the entries' bytes. So new entries go to the WAL, and a checkpoint moves them
// to bolt a megabyte at a time. Any change other than an append makes a checkpoint first, so after a crash
// the WAL only continues or repeats bolt's last entries.
//
// The WAL's first record is an index that bolt has reached, which reveals a bolt file that has lost its end.
// Every other record is a list of entries.
type walLog struct {
	bolt    raft.LogStore
	values  *values
	journal *journal.Journal
	// lastWrite is the result of the latest append or reservation.
	lastWrite atomic.Pointer[error]

	// writing is held for every change. It guards boltIndex, the index in the WAL's first record.
	writing   sync.Mutex
	boltIndex uint64

	// mu guards recent, the entries that are only in the WAL, in order and without a gap.
	mu     sync.RWMutex
	recent []*raft.Log
}

// spareBytes are kept free in the WAL for an entry's envelope, and for the entries that Raft makes by itself.
const spareBytes = 4 << 10

// emptyWAL returns the records of a WAL without entries.
func emptyWAL(boltIndex uint64) [][]byte { return [][]byte{binary.AppendUvarint(nil, boltIndex)} }

// openWAL reads the WAL in dir. It changes no existing file, so it works on a full disk and in a dry run.
func openWAL(dir string, bolt raft.LogStore, values *values) (*walLog, error) {
	path, boltPath := filepath.Join(dir, walName), filepath.Join(dir, boltName)
	records, err := journal.Read(path)
	if err != nil {
		return nil, err
	}
	l := &walLog{bolt: bolt, values: values}
	if len(records) > 0 {
		l.boltIndex, _ = binary.Uvarint(records[0])
	}
	last, err := bolt.LastIndex()
	hasWAL, _ := values.GetUint64([]byte(hasWALKey))
	switch {
	case err != nil:
		return nil, err
	case hasWAL == 0 && (len(records) > 1 || l.boltIndex > 0 || last > 0):
		return nil, damaged(boltPath, errors.New("it is missing or empty, or has lost its term and vote"))
	case hasWAL == 0:
		if l.journal, err = journal.Create(path, true, emptyWAL(0)); err != nil {
			return nil, err
		}
		return l, values.SetUint64([]byte(hasWALKey), 1)
	case len(records) == 0:
		return nil, damaged(path, errors.New("it is missing, and may have held the newest entries"))
	case last < l.boltIndex:
		return nil, damaged(boltPath, fmt.Errorf("it ends at entry %d, and had reached %d", last, l.boltIndex))
	}
	for _, record := range records[1:] {
		var entries []*raft.Log
		if err := codec.NewDecoderBytes(record, msgpack.Lenient).Decode(&entries); err != nil {
			return nil, damaged(path, err)
		}
		for _, entry := range entries {
			if entry.Index > last+1 {
				return nil, damaged(boltPath, fmt.Errorf("it ends at entry %d, and %s goes on at %d", last, walName, entry.Index))
			} else if entry.Index > last {
				l.recent = append(l.recent, entry)
				last = entry.Index
			}
		}
	}
	l.journal, err = journal.OpenLazily(path)
	return l, err
}

// getRecent must be called before bolt is read, or a checkpoint in between could hide entries.
func (l *walLog) getRecent() []*raft.Log {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.recent
}

func (l *walLog) setRecent(entries []*raft.Log) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent = entries
}

func (l *walLog) FirstIndex() (uint64, error) {
	recent := l.getRecent()
	first, err := l.bolt.FirstIndex()
	if first == 0 && len(recent) > 0 {
		return recent[0].Index, err
	}
	return first, err
}

func (l *walLog) LastIndex() (uint64, error) {
	if recent := l.getRecent(); len(recent) > 0 {
		return recent[len(recent)-1].Index, nil
	}
	return l.bolt.LastIndex()
}

func (l *walLog) GetLog(index uint64, entry *raft.Log) error {
	if recent := l.getRecent(); len(recent) > 0 && index >= recent[0].Index && index <= recent[len(recent)-1].Index {
		*entry = *recent[index-recent[0].Index]
		return nil
	}
	return l.bolt.GetLog(index, entry)
}

func (l *walLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *walLog) StoreLogs(entries []*raft.Log) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.recordResult(l.store(entries))
}

func (l *walLog) reserve(n int) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.journal.WantsRewrite() {
		if err := l.checkpoint(math.MaxUint64); err != nil {
			return l.recordResult(err)
		}
	}
	return l.recordResult(l.journal.Reserve(n + spareBytes))
}

// recordResult keeps the result of a write for Store.WriteError, and returns it.
func (l *walLog) recordResult(err error) error {
	err = WrapFullDisk(err)
	l.lastWrite.Store(&err)
	return err
}

// store appends entries to the WAL. Any that do not simply continue the log go straight to bolt.
func (l *walLog) store(entries []*raft.Log) error {
	if err := l.values.flush(); err != nil {
		return err
	}
	last, err := l.LastIndex()
	if err != nil {
		return err
	}
	isAppend := true
	copies := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		copies[i] = new(*entry) // Raft's entry lies within a future, which a pointer would keep alive.
		isAppend = isAppend && entry.Index == last+1+uint64(i)
	}
	if !isAppend || l.journal.WantsRewrite() {
		if err := l.checkpoint(math.MaxUint64); err != nil {
			return err
		}
	}
	if !isAppend {
		return l.bolt.StoreLogs(entries)
	}
	var record []byte
	if err := codec.NewEncoderBytes(&record, msgpack.Lenient).Encode(copies); err != nil {
		return err
	}
	l.journal.Append(record)
	if err := l.journal.Sync(); err != nil {
		return err
	}
	l.setRecent(append(l.getRecent(), copies...))
	return nil
}

func (l *walLog) DeleteRange(from, to uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	flushErr := l.values.flush()
	first, last, err := bounds(l)
	if err := cmp.Or(err, flushErr); err != nil {
		return WrapFullDisk(err)
	}
	// The WAL must not claim that bolt has an entry which is about to be deleted.
	lastKept := last
	if to >= last && from > first {
		lastKept = from - 1
	} else if to >= last {
		lastKept = 0
	}
	if err := l.checkpoint(lastKept); err != nil {
		return WrapFullDisk(err)
	}
	return WrapFullDisk(l.bolt.DeleteRange(from, to))
}

// checkpoint moves the recent entries to bolt and empties the WAL, whose first record then holds bolt's last index,
// or maxIndex if that is lower. The caller holds writing.
func (l *walLog) checkpoint(maxIndex uint64) error {
	if recent := l.getRecent(); len(recent) > 0 {
		if err := l.bolt.StoreLogs(recent); err != nil {
			return err
		}
		l.setRecent(nil)
	} else if l.journal.Failure() == nil && l.boltIndex <= maxIndex {
		return nil
	}
	last, err := l.bolt.LastIndex()
	if err != nil {
		return err
	}
	l.boltIndex = min(last, maxIndex)
	return l.journal.Rewrite(emptyWAL(l.boltIndex))
}

// close leaves the whole log in bolt, unless nothing was written since it was opened or the disk is full.
func (l *walLog) close() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if errors.Is(l.journal.Failure(), journal.ErrNotRewritten) {
		return nil
	}
	if err := errors.Join(l.checkpoint(math.MaxUint64), l.journal.Close()); !disk.IsFull(err) {
		return err
	}
	return nil
}
