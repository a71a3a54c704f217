package raftstore

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/internal/disk"
)

// Each snapshot is a folder named TERM-INDEX-TIME. Its name ends in tempSuffix until it is complete.
const (
	snapshotsDir = "snapshots"
	tempSuffix   = ".tmp"
	stateFile    = "state.bin"
	metaFile     = "meta.json"
	metaSumFile  = "meta.sum"
	// keptSnapshots is one because the log does not reach back to an older one.
	keptSnapshots = 1
)

// snapshotFiles adds to Raft's store a checksum of each snapshot's metadata, and removes what a failed snapshot leaves.
type snapshotFiles struct {
	raft.SnapshotStore
	dir   string
	holds *logHolds
}

func openSnapshots(dataDir string, log hclog.Logger) (*snapshotFiles, error) {
	store, err := raft.NewFileSnapshotStoreWithLogger(dataDir, keptSnapshots, log)
	if err != nil {
		return nil, fmt.Errorf("opening the snapshots in %s: %w", dataDir, err)
	}
	s := &snapshotFiles{SnapshotStore: store, dir: filepath.Join(dataDir, snapshotsDir), holds: &logHolds{}}
	if err := s.discard("*"); err != nil {
		return nil, err
	}
	if err := s.checkNewest(); err != nil {
		return nil, err
	}
	return s, s.unpackNewest()
}

// discard removes the unfinished snapshots whose names match. Raft never removes them, so a full disk would stay full.
func (s *snapshotFiles) discard(pattern string) error {
	names, err := fs.Glob(os.DirFS(s.dir), pattern+tempSuffix)
	for _, name := range names {
		// Raft may have left the file open, and removing an open file frees no space.
		_ = os.Truncate(filepath.Join(s.dir, name, stateFile), 0)
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, name)))
	}
	return err
}

// checkNewest checks the newest snapshot's metadata. Raft would skip metadata that it cannot parse, and trust any that it can.
// Older snapshots are not checked, since they may be half removed.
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
	cleanup := cleanupSink{sink, s}
	sum := metaSum(&raft.SnapshotMeta{Version: version, Index: index, Term: term, Configuration: members, ConfigurationIndex: membersIndex})
	if err := disk.WriteFile(filepath.Join(s.dir, sink.ID()+tempSuffix, metaSumFile), []byte(sum)); err != nil {
		return nil, errors.Join(WrapFullDisk(err), cleanup.Cancel())
	}
	return &checkpointSink{SnapshotSink: cleanup, dir: filepath.Join(s.dir, sink.ID()+tempSuffix, checkpointDir)}, nil
}

// cleanupSink leaves a complete snapshot or none, and says so when the disk is full.
type cleanupSink struct {
	raft.SnapshotSink
	files *snapshotFiles
}

func (s cleanupSink) Write(data []byte) (int, error) {
	n, err := s.SnapshotSink.Write(data)
	return n, WrapFullDisk(err)
}

func (s cleanupSink) Close() error {
	err := s.SnapshotSink.Close()
	return errors.Join(WrapFullDisk(err), s.files.discard(s.ID()))
}

func (s cleanupSink) Cancel() error {
	_ = s.SnapshotSink.Cancel() // It would only repeat the error of the failed write.
	return s.files.discard(s.ID())
}
