package raftstore

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/weirflow/weir/internal/testenv"
)

var trials = flag.Int("damage-trials", 150, "how many bits to flip in each of a server's files, and how many sound ones to check")

// keepsSnapshot is an FSM that only reads snapshots.
type keepsSnapshot struct {
	raft.FSM
	content []byte
}

func (k *keepsSnapshot) Restore(from io.ReadCloser) (err error) {
	k.content, err = io.ReadAll(from)
	return errors.Join(err, from.Close())
}

// contentOf describes the values, the snapshot and the log from there on.
func contentOf(dir string) (string, error) {
	s, err := Open(dir, hclog.NewNullLogger())
	if err != nil {
		return "", err
	}
	defer s.Close()
	var machine keepsSnapshot
	if err := s.loadSnapshot(&machine); err != nil {
		return "", err
	}
	snapshots, _ := s.Snapshots.List()
	last, _ := s.Logs.LastIndex()
	text := fmt.Appendln(nil, s.wal.values.byKey, metaSum(snapshots[0]), machine.content)
	for index := snapshots[0].Index; index <= last; index++ {
		var entry raft.Log
		if err := s.Logs.GetLog(index, &entry); err != nil {
			return "", err
		}
		text = fmt.Appendf(text, "%d %d %d %q\n", entry.Index, entry.Term, entry.Type, entry.Data)
	}
	return string(text), nil
}

// writeFolder returns the files of a stopped server whose log takes several pages.
func writeFolder(t *testing.T) map[string][]byte {
	dir := t.TempDir()
	s, err := Open(dir, hclog.NewNullLogger())
	if err != nil {
		t.Fatal(err)
	}
	var entries []*raft.Log
	for i := range uint64(60) {
		entries = append(entries, &raft.Log{Index: i + 1, Term: 2, Data: make([]byte, 1+i*i*i%5000/(1+i%7))})
	}
	members := raft.Configuration{Servers: []raft.Server{{ID: "one", Address: "there"}}}
	_, peers := raft.NewInmemTransport("")
	err = errors.Join(s.Stable.SetUint64([]byte(termKey), 2), s.Stable.Set([]byte("ServerID"), []byte("one")), s.Logs.StoreLogs(entries))
	sink, createErr := s.Snapshots.Create(raft.SnapshotVersionMax, 20, 2, members, 1, peers)
	if createErr != nil {
		t.Fatal(createErr)
	}
	_, writeErr := sink.Write([]byte("the state"))
	if err := errors.Join(err, writeErr, sink.Close(), s.Logs.DeleteRange(1, 10), s.Logs.StoreLog(&raft.Log{Index: 61, Term: 2}), s.Close()); err != nil {
		t.Fatal(err)
	}
	files, snapshot := map[string][]byte{}, filepath.Join(snapshotsDir, sink.ID())
	for _, name := range []string{boltName, walName, snapshot + "/" + stateFile, snapshot + "/" + metaFile, snapshot + "/" + metaSumFile} {
		files[name], err = os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func TestAnyDamageIsRefusedOrChangesNothing(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	files, dir, random := writeFolder(t), t.TempDir(), rand.New(rand.NewPCG(1, 2))
	write := func(name string, data []byte) {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for name, data := range files {
		write(name, data)
	}
	want, err := contentOf(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		data, refusals := files[name], 0
		try := func(what string, changed []byte) {
			write(boltName, files[boltName]) // Opening it writes to it.
			write(name, changed)
			got, err := contentOf(dir)
			if err != nil {
				refusals++
			}
			// One of a snapshot's files cannot tell whether it or another is wrong.
			culprit := filepath.Join(dir, cmp.Or(strings.TrimRight(filepath.Dir(name), "."), name))
			if err == nil && got != want || err != nil && (!IsDamage(err) || !strings.Contains(err.Error(), culprit)) {
				t.Fatalf("%s with %s gave %v", name, what, err)
			}
		}
		// Most of bolt's file is zeros that mean nothing.
		var telling []int
		for at := range data {
			if len(bytes.Trim(data[max(at-4, 0):min(at+4, len(data))], "\x00")) > 0 {
				telling = append(telling, at)
			}
		}
		for range min(*trials, 2*len(telling)) {
			at, bit, changed := telling[random.IntN(len(telling))], random.IntN(8), bytes.Clone(data)
			changed[at] ^= 1 << bit
			try(fmt.Sprintf("bit %d of byte %d flipped", bit, at), changed)
		}
		// A wrong length or child in a branch page is what makes bolt's own checks crash or loop, so every bit is tried there.
		for page := 0; name == boltName && page < len(data); page += os.Getpagesize() {
			for bit := 0; native.Uint16(data[page+8:]) == branchPage && bit < 8*(pageHeaderBytes+2*elementBytes); bit++ {
				changed := bytes.Clone(data)
				changed[page+bit/8] ^= 1 << (bit % 8)
				try(fmt.Sprintf("bit %d of the branch page at byte %d flipped", bit, page), changed)
			}
		}
		for at := 0; at < len(data); at += 1 + len(data)/17 {
			try(fmt.Sprintf("a cut at byte %d", at), data[:at])
		}
		write(name, data)
		if refusals == 0 {
			t.Errorf("no damage to %s was noticed", name)
		}
	}
}

func TestNoFileThatBoltWritesIsTakenForDamaged(t *testing.T) {
	t.Parallel()
	path, random := filepath.Join(t.TempDir(), boltName), rand.New(rand.NewPCG(3, 4))
	// Small pages make the tree deep.
	db, err := raftboltdb.New(raftboltdb.Options{Path: path, NoSync: true, BoltOptions: &bbolt.Options{PageSize: 1024, NoFreelistSync: true}})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for round, first, next := 0, uint64(1), uint64(1); round < *trials; round++ {
		switch at := first + random.Uint64N(next-first+1); random.IntN(6) {
		case 0:
			err, first = db.DeleteRange(first, at-1), at
		case 1:
			err, next = db.DeleteRange(at, next), at
		case 2:
			err = db.Set([]byte(valuesKey), make([]byte, random.IntN(600)))
		default:
			entries := make([]*raft.Log, random.IntN(1<<random.IntN(11)))
			for i := range entries {
				entries[i], next = &raft.Log{Index: next, Data: make([]byte, random.IntN(1<<random.IntN(12)))}, next+1
			}
			err = db.StoreLogs(entries)
		}
		if err := errors.Join(err, checkBolt(path)); err != nil {
			t.Fatalf("round %d: %v", round, err)
		}
	}
}

// fullDisk refuses writes while full is set.
type fullDisk struct {
	raft.StableStore
	full bool
}

func (d *fullDisk) Set(key, value []byte) error {
	if d.full {
		return syscall.ENOSPC
	}
	return d.StableStore.Set(key, value)
}

func TestNoVoteOrEntryComesBeforeItsTermIsSaved(t *testing.T) {
	db := newBolt(t)
	disk := &fullDisk{StableStore: db}
	stable := newValues(t, disk)
	log, err := openWAL(t.TempDir(), db, stable)
	if err != nil {
		t.Fatal(err)
	}
	defer log.close()

	disk.full = true
	if err := stable.SetUint64([]byte(termKey), 7); err != nil {
		t.Errorf("Raft would panic on %v", err)
	}
	vote, entry := stable.Set([]byte("LastVoteCand"), []byte("other")), log.StoreLog(&raft.Log{Index: 1, Term: 7})
	if kept, _ := stable.Get([]byte("LastVoteCand")); !errors.Is(vote, errDiskFull) || !errors.Is(entry, errDiskFull) || kept != nil {
		t.Errorf("a vote gave %v and left %q, and an entry gave %v", vote, kept, entry)
	}
	disk.full = false
	err = log.StoreLog(&raft.Log{Index: 1, Term: 7})
	if term, _ := newValues(t, db).GetUint64([]byte(termKey)); err != nil || term != 7 {
		t.Errorf("with room, an entry gave %v, and the term on disk is %d", err, term)
	}
}

// slowDisk does not finish a write until it is told to.
type slowDisk struct {
	raft.StableStore
	writing, proceed chan struct{}
}

func (d slowDisk) Set(key, value []byte) error {
	close(d.writing)
	<-d.proceed
	return d.StableStore.Set(key, value)
}

func TestAnEntryDoesNotWaitWhileAValueIsSaved(t *testing.T) {
	db := newBolt(t)
	stable := newValues(t, db)
	log, err := openWAL(t.TempDir(), db, stable)
	check(t, err)
	defer log.close()
	disk := slowDisk{db, make(chan struct{}), make(chan struct{})}
	stable.db = disk

	saved, stored := make(chan error, 1), make(chan error, 1)
	go func() { saved <- stable.SetUint64([]byte(appliedKey), 1) }()
	<-disk.writing
	go func() { stored <- log.StoreLog(&raft.Log{Index: 1, Term: 1}) }()
	select {
	case err = <-stored:
	case <-time.After(time.Minute):
		err = errors.New("the entry waits for the value")
	}
	close(disk.proceed)
	check(t, errors.Join(err, <-saved))
	stable.db = db
}

func TestAFullDiskIsKnownByItsTextToo(t *testing.T) {
	for cause, full := range map[syscall.Errno]bool{syscall.ENOSPC: true, syscall.EDQUOT: true, syscall.EFBIG: true, syscall.EIO: false} {
		// This is how bolt reports that it cannot grow its file.
		err := errors.New("file resize error: truncate raft.db: " + cause.Error())
		if errors.Is(WrapFullDisk(err), errDiskFull) != full {
			t.Errorf("%q became %q", err, WrapFullDisk(err))
		}
	}
}
