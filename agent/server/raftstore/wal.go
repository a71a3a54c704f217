package raftstore

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"sync"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/msgpack"

	"github.com/weirflow/weir/internal/journal"
)

// Bolt needs two syncs and several pages for each write, where a journal needs one sync and only the bytes. So new entries go
// to a journal, and move to bolt a megabyte at a time. Anything but an append moves them first, so after a crash the journal
// holds just what follows, or repeats, bolt's last entries. Its first record is an index that bolt has reached, so that
// the loss of bolt's end shows. Each other is a list of entries.

// tailedLog is a log whose newest entries are in a journal.
type tailedLog struct {
	body    raft.LogStore
	values  *values
	journal *journal.Journal
	last    lastWrite

	writing sync.Mutex
	// vouched is the index in the journal's first record.
	vouched uint64

	mu sync.RWMutex
	// tail has the entries that are only in the journal, in order and without a gap.
	tail []*raft.Log
}

const (
	// journaledKey is set once the journal exists, so that the loss of either file shows.
	journaledKey = "Journaled"
	// spareBytes are kept free in the journal for an entry's envelope, and for the entries that Raft makes by itself.
	spareBytes = 4 << 10
)

func headRecord(index uint64) [][]byte { return [][]byte{binary.AppendUvarint(nil, index)} }

// openTail reads the journal in dir. It changes nothing that exists, so it works on a full disk and in a dry run.
func openTail(dir string, body raft.LogStore, values *values) (*tailedLog, error) {
	path, bodyPath := filepath.Join(dir, tailFile), filepath.Join(dir, logFile)
	records, err := journal.Read(path)
	if err != nil {
		return nil, err
	}
	l := &tailedLog{body: body, values: values}
	if len(records) > 0 {
		l.vouched, _ = binary.Uvarint(records[0])
	}
	last, err := body.LastIndex()
	journaled, _ := values.GetUint64([]byte(journaledKey))
	switch {
	case err != nil:
		return nil, err
	case journaled == 0 && (len(records) > 1 || l.vouched > 0 || last > 0):
		return nil, damaged(bodyPath, errors.New("it is missing or empty, or has lost its term and vote"))
	case journaled == 0:
		l.journal, err = journal.Create(path, true, headRecord(0))
		if err != nil {
			return nil, err
		}
		return l, values.SetUint64([]byte(journaledKey), 1)
	case len(records) == 0:
		return nil, damaged(path, errors.New("it is missing, and may have held the newest entries"))
	case last < l.vouched:
		return nil, damaged(bodyPath, fmt.Errorf("it ends at entry %d, and had reached %d", last, l.vouched))
	}
	for _, record := range records[1:] {
		var entries []*raft.Log
		if err := codec.NewDecoderBytes(record, msgpack.Lenient).Decode(&entries); err != nil {
			return nil, damaged(path, err)
		}
		for _, entry := range entries {
			if entry.Index > last+1 {
				return nil, damaged(bodyPath, fmt.Errorf("it ends at entry %d, and %s goes on at %d", last, tailFile, entry.Index))
			} else if entry.Index > last {
				l.tail, last = append(l.tail, entry), entry.Index
			}
		}
	}
	l.journal, err = journal.Untouched(path)
	return l, err
}

// newest returns the tail. Look at it before the body, which has all that has left it.
func (l *tailedLog) newest() []*raft.Log {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.tail
}

func (l *tailedLog) setTail(tail []*raft.Log) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tail = tail
}

func (l *tailedLog) FirstIndex() (uint64, error) {
	tail := l.newest()
	first, err := l.body.FirstIndex()
	if first == 0 && len(tail) > 0 {
		return tail[0].Index, err
	}
	return first, err
}

func (l *tailedLog) LastIndex() (uint64, error) {
	if tail := l.newest(); len(tail) > 0 {
		return tail[len(tail)-1].Index, nil
	}
	return l.body.LastIndex()
}

func (l *tailedLog) GetLog(index uint64, entry *raft.Log) error {
	if tail := l.newest(); len(tail) > 0 && index >= tail[0].Index && index-tail[0].Index < uint64(len(tail)) {
		*entry = *tail[index-tail[0].Index]
		return nil
	}
	return l.body.GetLog(index, entry)
}

func (l *tailedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *tailedLog) StoreLogs(entries []*raft.Log) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.last.note(l.store(entries))
}

// makeRoom fails if the disk would refuse an entry of n bytes. Raft takes a refused entry for the end of its leadership.
func (l *tailedLog) makeRoom(n int) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.journal.WantsRewrite() {
		if err := l.move(math.MaxUint64); err != nil {
			return l.last.note(err)
		}
	}
	return l.last.note(l.journal.Reserve(n + spareBytes))
}

func (l *tailedLog) store(entries []*raft.Log) error {
	last, err := l.LastIndex()
	if err := cmp.Or(err, l.values.flush()); err != nil {
		return err
	}
	appends := true
	copies := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		// Raft's own lie within its futures, which would be kept alive.
		copies[i], appends = new(*entry), appends && entry.Index == last+1+uint64(i)
	}
	if !appends || l.journal.WantsRewrite() {
		if err := l.move(math.MaxUint64); err != nil {
			return err
		}
	}
	if !appends {
		return l.body.StoreLogs(entries)
	}
	var record []byte
	if err := codec.NewEncoderBytes(&record, msgpack.Lenient).Encode(copies); err != nil {
		return err
	}
	l.journal.Append(record)
	if err := l.journal.Sync(); err != nil {
		return err
	}
	l.setTail(append(l.newest(), copies...))
	return nil
}

func (l *tailedLog) DeleteRange(first, last uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	begins, err := l.FirstIndex()
	ends, endErr := l.LastIndex()
	stays := ends
	if last >= ends && first > begins {
		stays = first - 1
	} else if last >= ends {
		stays = 0
	}
	err = cmp.Or(err, endErr, l.values.flush())
	if err == nil {
		err = l.move(stays)
	}
	if err == nil {
		err = l.body.DeleteRange(first, last)
	}
	return WrapFullDisk(err)
}

// move empties the journal into the body, and vouches for that up to an entry that stays. The caller holds writing.
func (l *tailedLog) move(stays uint64) error {
	tail := l.newest()
	if len(tail) > 0 {
		if err := l.body.StoreLogs(tail); err != nil {
			return err
		}
		l.setTail(nil)
	} else if l.journal.Failure() == nil && l.vouched <= stays {
		return nil
	}
	last, err := l.body.LastIndex()
	if err != nil {
		return err
	}
	l.vouched = min(last, stays)
	return l.journal.Rewrite(headRecord(l.vouched))
}

// close leaves the whole log in the body, unless nothing has been written or the disk is full.
func (l *tailedLog) close() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if errors.Is(l.journal.Failure(), journal.ErrUntouched) {
		return nil
	}
	if err := errors.Join(l.move(math.MaxUint64), l.journal.Close()); !disk.IsFull(err) {
		return err
	}
	return nil
}
