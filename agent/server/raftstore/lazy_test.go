package raftstore

import (
	"bytes"
	"errors"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs/limits"
)

const mib = 1 << 20

func command(index, term uint64, size int) *raft.Log {
	return &raft.Log{Index: index, Term: term, Data: bytes.Repeat([]byte{byte(index + term)}, size)}
}

// storeWith opens a store, and appends some commands of one size in term 1.
func storeWith(t *testing.T, dir string, entries, size int) *Store {
	s, err := Open(dir, hclog.NewNullLogger())
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	for i := range uint64(entries) {
		check(t, s.Lazy.StoreLog(command(i+1, 1, size)))
	}
	return s
}

// readBatch reads entries as Raft does for an append.
func readBatch(t *testing.T, s *Store, first, last uint64) (entries []*raft.Log) {
	for index := first; index <= last; index++ {
		entries = append(entries, new(raft.Log))
		check(t, s.Lazy.GetLog(index, entries[index-first]))
	}
	return entries
}

func TestTheCacheIsBoundedByBytesButHoldsTheNewestEntry(t *testing.T) {
	for size, want := range map[int]int{100: 5, mib: 3, limits.RaftCacheBytes.Max + 1: 1} {
		cache := storeWith(t, "", 5, size).Lazy.cache
		if len(cache.newest) != want || cache.cached(5) == nil {
			t.Errorf("it holds %d entries of %d bytes, want %d", len(cache.newest), size, want)
		}
	}
}

func TestAnAppendIsBoundedByBytesButHasAnEntry(t *testing.T) {
	for size, want := range map[int]int{largeBytes: 6, mib: 4, mib + 1: 3, limits.RaftAppendBytes.Max + 1: 1} {
		s := storeWith(t, "", 6, size)
		read := readBatch(t, s, 1, 6)
		if hasData := read[0].Data != nil; hasData != (size <= largeBytes) {
			t.Errorf("Raft got %d of %d bytes", len(read[0].Data), size)
		}
		batch, err := s.Lazy.FillBatch(read)
		if err != nil || len(batch) != want {
			t.Fatalf("%d entries of %d bytes, want %d: %v", len(batch), size, want, err)
		}
		for _, entry := range batch {
			if !bytes.Equal(entry.Data, command(entry.Index, 1, size).Data) {
				t.Errorf("entry %d lacks its data", entry.Index)
			}
		}
	}
}

func TestAReplacedEntryIsNeitherSentNorRemembered(t *testing.T) {
	s := storeWith(t, t.TempDir(), 3, 2*largeBytes)
	stale := readBatch(t, s, 1, 3)
	check(t, s.Lazy.DeleteRange(2, 3))
	check(t, s.Lazy.StoreLog(command(2, 2, 1)))
	if _, err := s.Lazy.FillBatch(stale[:2]); !errors.Is(err, raft.ErrLogNotFound) {
		t.Errorf("filling gave %v", err)
	}
	if now := readBatch(t, s, 2, 2)[0]; now.Term != 2 || len(now.Data) != 1 {
		t.Errorf("entry 2 is %+v", now)
	}
	if err := s.Lazy.GetLog(3, new(raft.Log)); !errors.Is(err, raft.ErrLogNotFound) {
		t.Errorf("reading entry 3 gave %v", err)
	}
}

func TestTheTrailingLogIsBoundedByCountAndByBytes(t *testing.T) {
	most := limits.RaftTrailingEntries.Max
	for _, c := range []struct{ entries, size, want int }{{most, 1, most}, {most + 1, 1, most}, {4, mib, 4}, {9, mib, 4}, {2, 5 * mib, 1}} {
		s, last := storeWith(t, "", c.entries, c.size), uint64(c.entries)
		check(t, s.Logs.anchorAt(last, 1))
		check(t, s.Lazy.DeleteRange(1, last))
		if first, _ := s.Logs.FirstIndex(); int(last-first)+1 != c.want {
			t.Errorf("%+v: the log begins at %d", c, first)
		}
	}
}

func TestQueuedEntriesGiveWayOnlyToARestore(t *testing.T) {
	s, machine := storeWith(t, "", 2, 2*largeBytes), fsm.New(state.NewStore(), encryption.Keyring{})
	queued, lazy := readBatch(t, s, 1, 2), s.Lazy.FSM(machine)
	check(t, s.Logs.anchorAt(10, 2))
	for _, entry := range queued {
		lazy.Apply(entry)
	}
	check(t, machine.Err())
	lazy.Apply(command(11, 2, 1))
	if err := machine.Err(); err == nil || errors.Is(err, fsm.ErrCorrupt) {
		t.Errorf("an entry after the gap gave %v", err)
	}
}
