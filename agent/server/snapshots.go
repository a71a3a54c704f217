package server

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/internal/pause"
)

// snapshotPause is the wait before a snapshot that failed is tried again.
const snapshotPause = 10 * time.Second

// takeSnapshots takes each snapshot that falls due, trying until it succeeds.
func (s *Server) takeSnapshots() {
	for {
		select {
		case <-s.life.Done():
			return
		case <-s.fsm.SnapshotDue():
		}
		for s.life.Err() == nil && s.fsm.OwesSnapshot() {
			if err := s.snapshot(); err != nil {
				// Raft logs its own failures as errors.
				s.log.Debug("the snapshot is put off", "error", err)
				_ = pause.For(s.life, snapshotPause)
			}
		}
	}
}

func (s *Server) snapshot() error {
	// Raft refuses a snapshot of a state that is behind its list of members. A term begins once it has caught up.
	if s.raft.State() == raft.Leader {
		ctx, cancel := context.WithTimeout(s.life, snapshotPause)
		defer cancel()
		if err := s.AwaitLeader(ctx); err != nil {
			return err
		}
	}
	return s.raft.Snapshot().Error()
}
