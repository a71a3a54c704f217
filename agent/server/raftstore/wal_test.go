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
)

func newBolt(t *testing.T) *raftboltdb.BoltStore {
	db, err := raftboltdb.New(raftboltdb.Options{Path: filepath.Join(t.TempDir(), logFile), NoSync: true})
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

// crashing is a body that fails once after its next write, as if the process had died there.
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

func TestATailedLogIsAPlainOneThroughAnyCrash(t *testing.T) {
	for seed := range uint64(6) {
		random, dir := rand.New(rand.NewPCG(seed, 1)), t.TempDir()
		plain, body := newBolt(t), &crashing{LogStore: newBolt(t)}
		var tailed *tailedLog
		stable := newValues(t, newBolt(t))
		restart := func() {
			next, err := openTail(dir, body, stable)
			if err != nil {
				t.Fatal(err)
			}
			tailed = next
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
				return errors.Join(plain.StoreLogs(entries), tailed.StoreLogs(entries))
			}
			var err error
			switch random.IntN(12) {
			case 0:
				err = errors.Join(plain.DeleteRange(first, somewhere), tailed.DeleteRange(first, somewhere))
			case 1:
				err = errors.Join(plain.DeleteRange(somewhere, last), tailed.DeleteRange(somewhere, last))
			case 2:
				err = store(1+somewhere+random.Uint64N(3), 1)
			case 3:
				restart()
			case 4:
				body.armed = len(tailed.newest()) > 0
				if body.armed && !errors.Is(tailed.DeleteRange(first, last), errCrash) {
					t.Fatal("the tail did not move")
				}
				restart()
			default:
				err = store(last+1, 1+random.IntN(4))
			}
			if err != nil {
				t.Fatal(err)
			}
			expectSameLog(t, plain, tailed)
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

func TestADamagedTailIsRefused(t *testing.T) {
	dir, body := t.TempDir(), newBolt(t)
	path := filepath.Join(dir, tailFile)
	tailed, err := openTail(dir, body, newValues(t, body))
	if err != nil {
		t.Fatal(err)
	}
	defer tailed.journal.Close()
	for _, index := range []uint64{1, 2, 3} {
		if err := tailed.StoreLog(&raft.Log{Index: index, Data: []byte("acknowledged")}); err != nil {
			t.Fatal(err)
		}
	}
	refused := func(db *raftboltdb.BoltStore, text string) {
		t.Helper()
		if _, err := openTail(dir, db, newValues(t, db)); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
	refused(newBolt(t), "raft.db is damaged: it is missing or empty")
	data, _ := os.ReadFile(path)
	if read, err := openTail(dir, body, newValues(t, body)); err != nil || len(read.newest()) != 3 || read.close() != nil {
		t.Fatalf("reading it again: %v", err)
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(after, data) {
		t.Error("reading it has changed it")
	}
	if err := os.WriteFile(path, bytes.Replace(data, []byte("ack"), []byte("nak"), 1), 0o600); err != nil {
		t.Fatal(err)
	}
	refused(body, "corrupt")
	_ = os.Remove(path)
	refused(body, "it is missing")
}
