package raftstore

import (
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/structs/limits"
)

const (
	// largeBytes is the size above which a command is large. Raft queues up to 8,192 entries, which is 8 MiB of small ones.
	largeBytes = 1 << 10
	// envelopeBytes is about what an entry takes in memory without its data.
	envelopeBytes = 128
)

// cachedLog keeps a log's newest entries in memory, and the term and size of each of its large commands.
// It forgets an entry before the log changes it, and learns of it afterwards, so it is never wrong.
type cachedLog struct {
	raft.LogStore

	mu sync.Mutex
	// newest is in order and has no gap. It takes bytes, which exceed the limit only if it has a single entry.
	newest []*raft.Log
	bytes  int
	large  map[uint64]summary
}

type summary struct {
	term  uint64
	bytes int
}

func newCachedLog(log raft.LogStore) *cachedLog {
	return &cachedLog{LogStore: log, large: map[uint64]summary{}}
}

func (l *cachedLog) GetLog(index uint64, entry *raft.Log) error {
	if cached := l.cached(index); cached != nil {
		*entry = *cached
		return nil
	}
	return l.LogStore.GetLog(index, entry)
}

func (l *cachedLog) cached(index uint64) *raft.Log {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.newest) == 0 || index < l.newest[0].Index || index >= l.end() {
		return nil
	}
	return l.newest[index-l.newest[0].Index]
}

// end is the index after the newest entry, of which there must be one. The caller holds mu.
func (l *cachedLog) end() uint64 { return l.newest[len(l.newest)-1].Index + 1 }

func (l *cachedLog) summarize(index uint64) (s summary, isLarge bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, isLarge = l.large[index]
	return s, isLarge
}

func (l *cachedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *cachedLog) StoreLogs(entries []*raft.Log) error {
	l.mu.Lock()
	for _, entry := range entries {
		delete(l.large, entry.Index)
		if len(l.newest) > 0 && entry.Index < l.end() {
			l.dropOldest(len(l.newest))
		}
	}
	l.mu.Unlock()
	if err := l.LogStore.StoreLogs(entries); err != nil {
		return err
	}
	for _, entry := range entries {
		l.remember(entry)
	}
	return nil
}

// remember takes note of an entry that the log holds.
func (l *cachedLog) remember(entry *raft.Log) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if entry.Type == raft.LogCommand && len(entry.Data) > largeBytes {
		l.large[entry.Index] = summary{entry.Term, len(entry.Data)}
	}
	if len(l.newest) > 0 && entry.Index != l.end() {
		l.dropOldest(len(l.newest))
	}
	l.newest = append(l.newest, new(*entry)) // Raft's entry lies within a future, which a pointer would keep alive.
	l.bytes += envelopeBytes + cap(entry.Data)
	for l.bytes > limits.RaftCacheBytes.Max && len(l.newest) > 1 {
		l.dropOldest(1)
	}
}

// dropOldest removes n entries from newest. The caller holds mu.
func (l *cachedLog) dropOldest(n int) {
	for _, entry := range l.newest[:n] {
		l.bytes -= envelopeBytes + cap(entry.Data)
	}
	clear(l.newest[:n])
	l.newest = l.newest[n:]
}

func (l *cachedLog) DeleteRange(first, last uint64) error {
	l.mu.Lock()
	maps.DeleteFunc(l.large, func(index uint64, _ summary) bool { return index >= first && index <= last })
	kept := slices.IndexFunc(l.newest, func(entry *raft.Log) bool { return entry.Index > last })
	if kept < 0 {
		kept = len(l.newest)
	}
	l.dropOldest(kept)
	l.mu.Unlock()
	return l.LogStore.DeleteRange(first, last)
}
