package server

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/internal/pause"
)

// Three goroutines maintain a server's storage: one takes snapshots, one records how far the log has been applied,
// and one removes what was written before the cluster's present key.

const (
	// snapshotRetry is the wait before a snapshot that failed is tried again.
	snapshotRetry       = 10 * time.Second
	saveAppliedInterval = time.Second
)

// takeSnapshots takes each snapshot that falls due, trying until it succeeds.
func (s *Server) takeSnapshots() {
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.fsm.SnapshotDue():
		}
		for s.ctx.Err() == nil && s.fsm.OwesSnapshot() {
			if err := s.snapshot(); err != nil {
				// Raft logs its own failures as errors.
				s.log.Debug("the snapshot is put off", "error", err)
				_ = pause.For(s.ctx, snapshotRetry)
			}
		}
	}
}

func (s *Server) snapshot() error {
	// Raft refuses a snapshot of a state that is behind its list of members. A new leader has caught up once it serves.
	if s.raft.State() == raft.Leader {
		ctx, cancel := context.WithTimeout(s.ctx, snapshotRetry)
		defer cancel()
		if err := s.AwaitLeader(ctx); err != nil {
			return err
		}
	}
	if s.history != nil {
		s.history.Flush()
	}
	return s.raft.Snapshot().Error()
}

// saveAppliedPeriodically records how far the log has been applied, so that a restart without a quorum can replay that far.
func (s *Server) saveAppliedPeriodically() {
	for pause.For(s.ctx, saveAppliedInterval) == nil {
		s.storage.SaveApplied(s.fsm.Applied())
	}
}

// scrubOnce removes data that lies on disk in clear or under an older key: in the snapshot, the log, and bolt's free pages.
// It waits until the cluster encrypts with this server's key, and does nothing if it has run for that key before.
func (s *Server) scrubOnce() {
	keyID := s.config.keys().Data.ID()
	if s.config.DataDir == "" || s.storage.EncryptedWith() == keyID {
		return
	}
	for cluster := s.store.View().Cluster(); cluster.KeyID != keyID; cluster = s.store.View().Cluster() {
		select {
		case <-s.fsm.Changes().Passed(cluster.Index):
		case <-s.ctx.Done():
			return
		}
	}
	// The first pause lets the followers get the entries that are about to go, which spares them a snapshot.
	for wait := retryDelay; pause.For(s.ctx, wait) == nil; wait = snapshotRetry {
		err := s.scrub(keyID)
		if err == nil {
			s.log.Info("all of the server's data is encrypted", "key", keyID)
			return
		}
		if s.ctx.Err() == nil {
			s.log.Warn("the server's older data is yet to be encrypted", "error", err)
		}
	}
}

// scrub takes a snapshot under the present key, which makes all older data dispensable, and then removes that.
func (s *Server) scrub(keyID string) error {
	applied := s.fsm.Applied()
	// Raft takes no snapshot before its first entry since the start. The one on disk may be recent enough.
	if err := s.snapshot(); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return err
	}
	return s.storage.Scrub(keyID, applied)
}
