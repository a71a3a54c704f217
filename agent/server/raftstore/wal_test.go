package raftstore

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/weirflow/weir/internal/testenv"
)

func newBolt(t *testing.T) *raftboltdb.BoltStore {
	db, err := raftboltdb.New(raftboltdb.Options{Path: filepath.Join(t.TempDir(), boltName), NoSync: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func newValues(t *testing.T, db raft.StableStore) *values {
	v, err := openValues(db)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// crashing is a bolt store that fails once after its next write, as if the process had died there.
type crashing struct {
	raft.LogStore
	armed bool
}

var errCrash = errors.New("crash")

func (c *crashing) StoreLogs(entries []*raft.Log) error {
	if err := c.LogStore.StoreLogs(entries); err != nil || !c.armed {
		return err
	}
	c.armed = false
	return errCrash
}

func TestALogWithAWALEqualsAPlainOneThroughAnyCrash(t *testing.T) {
	testenv.Slow(t)
	for seed := range uint64(6) {
		random, dir := rand.New(rand.NewPCG(seed, 1)), t.TempDir()
		plain, bolt := newBolt(t), &crashing{LogStore: newBolt(t)}
		var wal *walLog
		stable := newValues(t, newBolt(t))
		restart := func() {
			next, err := openWAL(dir, bolt, stable)
			if err != nil {
				t.Fatal(err)
			}
			wal = next
			t.Cleanup(func() { _ = next.journal.Close() })
		}
		restart()
		for round := range uint64(80) {
			first, _ := plain.FirstIndex()
			last, _ := plain.LastIndex()
			somewhere := first + random.Uint64N(last-first+1)
			store := func(index uint64, n int) error {
				var entries []*raft.Log
				for i := range uint64(n) {
					entries = append(entries, &raft.Log{Index: index + i, Term: round, Data: bytes.Repeat([]byte{byte(round)}, 1+random.IntN(1<<random.IntN(19)))})
				}
				return errors.Join(plain.StoreLogs(entries), wal.StoreLogs(entries))
			}
			var err error
			switch random.IntN(12) {
			case 0:
				err = errors.Join(plain.DeleteRange(first, somewhere), wal.DeleteRange(first, somewhere))
			case 1:
				err = errors.Join(plain.DeleteRange(somewhere, last), wal.DeleteRange(somewhere, last))
			case 2:
				err = store(1+somewhere+random.Uint64N(3), 1)
			case 3:
				restart()
			case 4:
				bolt.armed = len(wal.getRecent()) > 0
				if bolt.armed && !errors.Is(wal.DeleteRange(first, last), errCrash) {
					t.Fatal("there was no checkpoint")
				}
				restart()
			default:
				err = store(last+1, 1+random.IntN(4))
			}
			if err != nil {
				t.Fatal(err)
			}
			expectSameLog(t, plain, wal)
		}
	}
}

func expectSameLog(t *testing.T, want, got raft.LogStore) {
	t.Helper()
	first, _ := want.FirstIndex()
	last, _ := want.LastIndex()
	gotFirst, _ := got.FirstIndex()
	if gotLast, _ := got.LastIndex(); gotFirst != first || gotLast != last {
		t.Fatalf("the log is %d to %d, want %d to %d", gotFirst, gotLast, first, last)
	}
	for index := range last + 3 {
		var a, b raft.Log
		if wanted, err := want.GetLog(index, &a), got.GetLog(index, &b); !errors.Is(err, wanted) || a.Term != b.Term || !bytes.Equal(a.Data, b.Data) {
			t.Fatalf("entry %d has term %d (%v), want %d (%v)", index, b.Term, err, a.Term, wanted)
		}
	}
}

func TestADamagedWALIsRefused(t *testing.T) {
	dir, bolt := t.TempDir(), newBolt(t)
	path := filepath.Join(dir, walName)
	wal, err := openWAL(dir, bolt, newValues(t, bolt))
	if err != nil {
		t.Fatal(err)
	}
	defer wal.journal.Close()
	for _, index := range []uint64{1, 2, 3} {
		if err := wal.StoreLog(&raft.Log{Index: index, Data: []byte("acknowledged")}); err != nil {
			t.Fatal(err)
		}
	}
	refused := func(db *raftboltdb.BoltStore, text string) {
		t.Helper()
		if _, err := openWAL(dir, db, newValues(t, db)); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
	refused(newBolt(t), "raft.db is damaged: it is missing or empty")
	data, _ := os.ReadFile(path)
	if read, err := openWAL(dir, bolt, newValues(t, bolt)); err != nil || len(read.getRecent()) != 3 || read.close() != nil {
		t.Fatalf("reading it again: %v", err)
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(after, data) {
		t.Error("reading it has changed it")
	}
	if err := os.WriteFile(path, bytes.Replace(data, []byte("ack"), []byte("nak"), 1), 0o600); err != nil {
		t.Fatal(err)
	}
	refused(bolt, "corrupt")
	_ = os.Remove(path)
	refused(bolt, "it is missing")
}
