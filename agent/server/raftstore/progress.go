package raftstore

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/fsm"
)

// Raft applies nothing after a restart until a leader says what is committed. A server without a quorum would then know only
// its last snapshot: it would refuse newer tokens, honour revoked ones, and give a backup of long ago. So it notes how far it has come.

const progressKey = "Applied"

// SaveApplied records that the entries up to an index are committed.
func (s *Store) SaveApplied(index uint64) {
	if saved, _ := s.Stable.GetUint64([]byte(progressKey)); index > saved {
		// An old note is still true, so a failure costs only freshness.
		_ = s.Stable.SetUint64([]byte(progressKey), index)
	}
}

// Load gives machine the newest snapshot and the entries that are known to be committed.
func (s *Store) Load(machine *fsm.FSM) error {
	if err := s.restore(machine); err != nil {
		return err
	}
	return s.catchUp(machine)
}

// catchUp applies the entries that are known to be committed.
func (s *Store) catchUp(machine *fsm.FSM) error {
	noted, _ := s.Stable.GetUint64([]byte(progressKey))
	return s.replay(machine, noted)
}

// replay applies the entries from the snapshot up to last.
func (s *Store) replay(machine *fsm.FSM, last uint64) error {
	for index := s.Logs.anchor.Load() + 1; index <= last && machine.Err() == nil; index++ {
		var entry raft.Log
		if err := s.Logs.GetLog(index, &entry); errors.Is(err, raft.ErrLogNotFound) {
			return damaged("the Raft log in "+s.dir, fmt.Errorf("it lacks entry %d", index))
		} else if err != nil {
			return fmt.Errorf("reading entry %d of the Raft log in %s: %w", index, s.dir, err)
		}
		if entry.Type == raft.LogCommand {
			_ = machine.Replay(&entry) // A stale plan is no fault, and any other halts the machine.
		}
	}
	return machine.Err()
}

// LoadAll applies all that the server has, committed or not, and returns the index of the last entry.
func (s *Store) LoadAll(machine *fsm.FSM) (last uint64, err error) {
	if err := s.restore(machine); err != nil {
		return 0, err
	}
	last, err = s.Logs.LastIndex()
	if err != nil || last == 0 {
		return 0, cmp.Or(err, fmt.Errorf("the Raft log in %s is empty, so there is nothing to recover", s.dir))
	}
	return last, s.replay(machine, last)
}

// Reset stores a state as the snapshot at an index beyond the log, with one voter. Anchoring then drops the log.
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
