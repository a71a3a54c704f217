package raftstore

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/fsm"
)

// SaveApplied records that the log is committed up to index, so that Load can replay that far.
func (s *Store) SaveApplied(index uint64) {
	if saved, _ := s.Stable.GetUint64([]byte(appliedKey)); index > saved {
		_ = s.Stable.SetUint64([]byte(appliedKey), index) // If this fails, the older index is still true.
	}
}

// Load gives machine the newest snapshot, and the entries that are known to be committed. After a restart Raft applies
// nothing until a leader says what is committed, so a server without a quorum would otherwise know only its snapshot.
// It would refuse newer tokens, honour revoked ones, and hand out a backup of long ago.
func (s *Store) Load(machine *fsm.FSM) error {
	if err := s.loadSnapshot(machine); err != nil {
		return err
	}
	applied, _ := s.Stable.GetUint64([]byte(appliedKey))
	return s.replay(machine, applied)
}

// LoadAll is like Load, but applies every entry, committed or not. It returns the index of the last.
func (s *Store) LoadAll(machine *fsm.FSM) (last uint64, err error) {
	if err := s.loadSnapshot(machine); err != nil {
		return 0, err
	}
	last, err = s.Logs.LastIndex()
	if err != nil || last == 0 {
		return 0, cmp.Or(err, fmt.Errorf("the Raft log in %s is empty, so there is nothing to recover", s.dir))
	}
	return last, s.replay(machine, last)
}

// loadSnapshot restores the newest snapshot, and checks that the log continues from it.
// Raft itself would skip a snapshot that it cannot read, and would not return the reason.
func (s *Store) loadSnapshot(machine raft.FSM) error {
	snapshots, err := s.Snapshots.List()
	if err != nil {
		return fmt.Errorf("listing the snapshots in %s: %w", s.dir, err)
	}
	if len(snapshots) == 0 {
		return s.checkLog(0)
	}
	newest := snapshots[0]
	path := filepath.Join(s.dir, snapshotsDir, newest.ID, stateFile)
	_, content, err := s.Snapshots.Open(newest.ID)
	if err == nil {
		err = machine.Restore(content)
	} else if _, unreadable := errors.AsType[*os.PathError](err); !unreadable {
		// Raft's error for a wrong checksum has no type, so any error other than a failure to read the file is taken for it.
		return damaged(path, fmt.Errorf("it does not match the checksum in %s", metaFile))
	}
	if err != nil {
		return fmt.Errorf("cannot load the snapshot %s: %w", path, err)
	}
	if err := s.checkLog(newest.Index); err != nil {
		return err
	}
	// The server may have crashed between storing the snapshot and anchoring the log.
	return s.Logs.anchorAt(newest.Index, newest.Term)
}

// checkLog reads every entry, for the cache and because Raft panics on one that it cannot read. Those up to snapshotIndex may be absent.
func (s *Store) checkLog(snapshotIndex uint64) error {
	path := filepath.Join(s.dir, boltName)
	first, last, err := bounds(s.Logs)
	if err != nil {
		return fmt.Errorf("reading the Raft log %s: %w", path, err)
	}
	if first == 0 && snapshotIndex > 0 && s.term() == 0 {
		return damaged(path, errors.New("it is missing or empty, though there is a snapshot"))
	}
	for index := first; index <= last; index++ {
		var entry raft.Log
		switch err := s.Logs.GetLog(index, &entry); {
		case err != nil && !errors.Is(err, raft.ErrLogNotFound):
			return err
		case err != nil && index > snapshotIndex:
			return damaged(path, fmt.Errorf("entry %d is missing", index))
		case index == first && first > snapshotIndex+1:
			// The first index is trusted only here, where its entry has passed the checksum.
			return damaged(filepath.Join(s.dir, snapshotsDir), fmt.Errorf("the snapshot of the entries before %d is missing", first))
		case err == nil:
			s.Lazy.cache.remember(&entry)
		}
	}
	return nil
}

// replay applies the entries after the snapshot, up to last.
func (s *Store) replay(machine *fsm.FSM, last uint64) error {
	for index := s.Logs.anchor.Load() + 1; index <= last && machine.Err() == nil; index++ {
		var entry raft.Log
		if err := s.Logs.GetLog(index, &entry); errors.Is(err, raft.ErrLogNotFound) {
			return damaged("the Raft log in "+s.dir, fmt.Errorf("it lacks entry %d", index))
		} else if err != nil {
			return fmt.Errorf("reading entry %d of the Raft log in %s: %w", index, s.dir, err)
		}
		if entry.Type == raft.LogCommand {
			_ = machine.Replay(&entry) // A stale plan is harmless, and any other error halts the machine.
		}
	}
	return machine.Err()
}

// Reset stores machine's state as a snapshot in which id is the only voter.
// index must lie beyond the end of the log, so that anchoring drops every entry.
func (s *Store) Reset(id raft.ServerID, index uint64, machine *fsm.FSM) error {
	// The server corrects its address once it leads.
	members := raft.Configuration{Servers: []raft.Server{{Suffrage: raft.Voter, ID: id, Address: "recovered"}}}
	_, peers := raft.NewInmemTransport("")
	snapshot, err := machine.Snapshot()
	if err != nil {
		return err
	}
	sink, err := s.Snapshots.Create(raft.SnapshotVersionMax, index, s.term(), members, index, peers)
	if err != nil {
		return err
	}
	return snapshot.Persist(sink)
}
