package server

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/internal/journal"
)

// Bolt needs two syncs and several pages for each write, where a journal needs one sync and only the bytes. So new entries go
// to a journal, and move to bolt a megabyte at a time. Anything but an append moves them first, so after a crash the journal
// holds just what follows, or repeats, bolt's last entries.

// tailedLog is a log whose newest entries are in a journal.
type tailedLog struct {
	body    raft.LogStore
	journal *journal.Journal

	writing sync.Mutex
	mu      sync.RWMutex
	// tail has the entries that are only in the journal, in order and without a gap.
	tail []*raft.Log
}

var entryCodec = &codec.MsgpackHandle{WriteExt: true}

// journaledKey is set once the journal exists, so that the loss of either file shows.
const journaledKey = "Journaled"

// openTail reads the journal at path. It changes nothing that exists, so it works on a full disk and in a dry run.
func openTail(path string, body raft.LogStore, stable raft.StableStore) (*tailedLog, error) {
	journaled, _ := stable.GetUint64([]byte(journaledKey)) // An absent key is an error.
	_, absent := os.Stat(path)
	records, err := journal.Read(path)
	switch {
	case err != nil:
		return nil, err
	case absent != nil && journaled > 0:
		return nil, errors.New("it is missing, and may have held the newest entries")
	case len(records) > 0 && journaled == 0:
		return nil, fmt.Errorf("it has entries, but %s is missing or empty", logFile)
	case journaled == 0:
		created, err := journal.Create(path, true, nil)
		if err != nil {
			return nil, err
		}
		return &tailedLog{body: body, journal: created}, stable.SetUint64([]byte(journaledKey), 1)
	}
	l := &tailedLog{body: body}
	if l.journal, err = journal.Untouched(path); err != nil {
		return nil, err
	}
	return l, l.load(records)
}

func (l *tailedLog) load(records [][]byte) error {
	last, err := l.body.LastIndex()
	for _, record := range records {
		var entries []*raft.Log
		if err := codec.NewDecoderBytes(record, entryCodec).Decode(&entries); err != nil {
			return fmt.Errorf("%w: %w", journal.ErrCorrupt, err)
		}
		for _, entry := range entries {
			if entry.Index > last+1 {
				return fmt.Errorf("it goes on at entry %d, and %s ends at %d", entry.Index, logFile, last)
			} else if entry.Index > last {
				l.tail, last = append(l.tail, entry), entry.Index
			}
		}
	}
	return err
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
	last, err := l.LastIndex()
	if err != nil {
		return err
	}
	appends := true
	copies := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		// Raft's own lie within its futures, which would be kept alive.
		copies[i], appends = new(*entry), appends && entry.Index == last+1+uint64(i)
	}
	if !appends || l.journal.WantsRewrite() {
		if err := l.move(); err != nil {
			return err
		}
	}
	if !appends {
		return l.body.StoreLogs(entries)
	}
	var record []byte
	if err := codec.NewEncoderBytes(&record, entryCodec).Encode(copies); err != nil {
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
	if err := l.move(); err != nil {
		return err
	}
	return l.body.DeleteRange(first, last)
}

// move empties the journal into the body. The caller holds writing.
func (l *tailedLog) move() error {
	tail := l.newest()
	if len(tail) > 0 {
		if err := l.body.StoreLogs(tail); err != nil {
			return err
		}
		l.setTail(nil)
	} else if l.journal.Failure() == nil {
		return nil
	}
	return l.journal.Rewrite(nil)
}

// close leaves the whole log in the body, unless nothing has been written.
func (l *tailedLog) close() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if errors.Is(l.journal.Failure(), journal.ErrUntouched) {
		return nil
	}
	return errors.Join(l.move(), l.journal.Close())
}
