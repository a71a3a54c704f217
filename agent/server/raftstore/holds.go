package raftstore

import (
	"math"
	"sync"
	"time"
)

// minCatchUp is the least time that a server gets to fetch the entries that follow a snapshot.
const minCatchUp = 30 * time.Second

// logHolds keeps the entries after the snapshots that are being sent. Sending a long history takes a while, and a busy
// leader would meanwhile drop those entries, so that the receiver needed one snapshot after another.
type logHolds struct {
	mu      sync.Mutex
	indexes map[*uint64]bool
}

// add holds the entries from index on. After release, the hold lasts as long again as it has so far.
func (h *logHolds) add(index uint64) (release func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.indexes == nil {
		h.indexes = map[*uint64]bool{}
	}
	h.indexes[&index] = true
	began := time.Now()
	return func() {
		time.AfterFunc(max(time.Since(began), minCatchUp), func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			delete(h.indexes, &index)
		})
	}
}

// first returns the first entry that is held, or the greatest number if none is.
func (h *logHolds) first() uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	first := uint64(math.MaxUint64)
	for index := range h.indexes {
		first = min(first, *index)
	}
	return first
}
