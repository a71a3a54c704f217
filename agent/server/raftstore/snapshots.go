package raftstore

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/durable"
)

// Each snapshot is a folder that is named TERM-INDEX-TIME, with unfinished after that until it is whole.
const (
	snapshotsDir = "snapshots"
	unfinished   = ".tmp"
	stateFile    = "state.bin"
	metaFile     = "meta.json"
	metaSumFile  = "meta.sum"
	// keptSnapshots is one because the log no longer reaches back to an older one.
	keptSnapshots = 1
)

// snapshotFiles adds to Raft's store a checksum of each snapshot's metadata, and removes what a failed snapshot leaves.
type snapshotFiles struct {
	raft.SnapshotStore
	dir string
}

func openSnapshots(dataDir string, log hclog.Logger) (*snapshotFiles, error) {
	store, err := raft.NewFileSnapshotStoreWithLogger(dataDir, keptSnapshots, log)
	if err != nil {
		return nil, fmt.Errorf("opening the snapshots in %s: %w", dataDir, err)
	}
	s := &snapshotFiles{SnapshotStore: store, dir: filepath.Join(dataDir, snapshotsDir)}
	return s, cmp.Or(s.discard("*"), s.checkNewest())
}

// discard removes the unfinished snapshots whose names match. Raft would keep them for ever, and a full disk with them.
func (s *snapshotFiles) discard(pattern string) error {
	names, err := fs.Glob(os.DirFS(s.dir), pattern+unfinished)
	for _, name := range names {
		// Raft may have left it open, and it would then keep its room.
		_ = os.Truncate(filepath.Join(s.dir, name, stateFile), 0)
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, name)))
	}
	return err
}

// checkNewest refuses metadata that Raft would pass over, or take at its word. An older snapshot may be half removed.
func (s *snapshotFiles) checkNewest() error {
	folders, err := os.ReadDir(s.dir)
	newest, highest := "", make([]uint64, 3)
	for _, folder := range folders {
		at := make([]uint64, 3)
		if n, _ := fmt.Sscanf(folder.Name(), "%d-%d-%d", &at[0], &at[1], &at[2]); n == len(at) && slices.Compare(at, highest) > 0 {
			newest, highest = folder.Name(), at
		}
	}
	if err != nil || newest == "" {
		return err
	}
	listed, err := s.List()
	if err != nil {
		return err
	}
	path := func(file string) string { return filepath.Join(s.dir, newest, file) }
	if len(listed) == 0 || listed[0].ID != newest {
		return damaged(path(metaFile), errors.New("it is missing, cannot be read, or is not that of its folder"))
	}
	if sum, err := os.ReadFile(path(metaSumFile)); err != nil {
		return damaged(path(metaSumFile), err)
	} else if string(sum) != metaSum(listed[0]) {
		return damaged(path(metaFile), fmt.Errorf("it does not match the checksum in %s", metaSumFile))
	}
	if info, err := os.Stat(path(stateFile)); err != nil {
		return damaged(path(stateFile), err)
	} else if info.Size() != listed[0].Size {
		return damaged(path(stateFile), fmt.Errorf("it has %d bytes, and %s says %d", info.Size(), metaFile, listed[0].Size))
	}
	return nil
}

func metaSum(meta *raft.SnapshotMeta) string {
	text := fmt.Appendln(nil, int(meta.Version), meta.Index, meta.Term, meta.ConfigurationIndex)
	for _, member := range meta.Configuration.Servers {
		text = fmt.Appendln(text, int(member.Suffrage), member.ID, member.Address)
	}
	return fmt.Sprintf("%08x\n", crc32.Checksum(text, castagnoli))
}

func (s *snapshotFiles) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, peers raft.Transport) (raft.SnapshotSink, error) {
	sink, err := s.SnapshotStore.Create(version, index, term, members, membersIndex, peers)
	if err != nil {
		return nil, errors.Join(WrapFullDisk(err), s.discard(fmt.Sprintf("%d-%d-*", term, index)))
	}
	tidy := tidySink{sink, s}
	sum := metaSum(&raft.SnapshotMeta{Version: version, Index: index, Term: term, Configuration: members, ConfigurationIndex: membersIndex})
	if err := durable.WriteFile(filepath.Join(s.dir, sink.ID()+unfinished, metaSumFile), []byte(sum)); err != nil {
		return nil, errors.Join(WrapFullDisk(err), tidy.Cancel())
	}
	return tidy, nil
}

// tidySink leaves a whole snapshot or nothing.
type tidySink struct {
	raft.SnapshotSink
	files *snapshotFiles
}

func (t tidySink) Write(data []byte) (int, error) {
	n, err := t.SnapshotSink.Write(data)
	return n, WrapFullDisk(err)
}

func (t tidySink) Close() error {
	err := t.SnapshotSink.Close()
	return errors.Join(WrapFullDisk(err), t.files.discard(t.ID()))
}

func (t tidySink) Cancel() error {
	_ = t.SnapshotSink.Cancel() // It fails as the write before it did.
	return t.files.discard(t.ID())
}
