package server

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/pause"
)

// Raft applies nothing after a restart until a leader says what is committed. A server without a quorum would then know only
// its last snapshot: it would refuse newer tokens, honour revoked ones, and give a backup of long ago. So it notes how far it has come.

const (
	progressKey      = "Applied"
	progressInterval = time.Second
)

func (s *Server) followProgress() {
	for pause.For(s.life, progressInterval) == nil {
		s.noteProgress()
	}
}

func (s *Server) noteProgress() {
	noted, _ := s.storage.stable.GetUint64([]byte(progressKey))
	if applied := s.fsm.Applied(); applied > noted {
		// An old note is still true, so a failure costs only freshness.
		_ = s.storage.stable.SetUint64([]byte(progressKey), applied)
	}
}

// catchUp applies the entries that are known to be committed.
func (s *storage) catchUp(machine *fsm.FSM) error {
	noted, _ := s.stable.GetUint64([]byte(progressKey))
	return s.replay(machine, noted)
}

// replay applies the entries from the snapshot up to last.
func (s *storage) replay(machine *fsm.FSM, last uint64) error {
	for index := s.logs.anchor.Load() + 1; index <= last && machine.Err() == nil; index++ {
		var entry raft.Log
		if err := s.logs.GetLog(index, &entry); errors.Is(err, raft.ErrLogNotFound) {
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
