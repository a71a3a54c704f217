package server

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/server/membership"
	"github.com/weirflow/weir/agent/server/quiet"
	"github.com/weirflow/weir/agent/server/raftstore"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/rpc/certs"
)

// leaderTimeout is how long a leader may be silent, or go without a quorum. Followers check at random times,
// so an election comes one to three times as long after a leader falls silent. membership/failover.go replaces a dead one sooner.
const leaderTimeout = 750 * time.Millisecond

// load opens the storage, brings the state up to date from it, and reads who this server is.
func (s *Server) load() (err error) {
	if s.storage, err = raftstore.Open(s.config.DataDir, quiet.Raft(s.ctx, s.log.Named("raft"))); err != nil {
		return err
	}
	if err := s.openHistory(); err != nil {
		return err
	}
	if err := s.storage.Load(s.fsm); err != nil {
		return err
	}
	// On a full disk the server could only lose one election after another, so it does not start.
	if err := s.storage.Reserve(0); err != nil {
		return err
	}
	if err := s.storage.RecordKeys(s.config.keys()); err != nil {
		return err
	}
	handlers := membership.Handlers{Status: s.Status, CheckNode: s.checkNode, Serve: s.serveSession}
	s.cluster, err = membership.New(s.ctx, s.config.Config, s.storage, handlers)
	return err
}

func (s *Server) raftConfig() *raft.Config {
	config := raft.DefaultConfig()
	config.Logger = quiet.Raft(s.ctx, s.log.Named("raft"))
	// The log itself keeps trailing entries, by count and by bytes.
	config.TrailingLogs = 0
	config.NoSnapshotRestoreOnStart = true // load has restored it.
	// A server that was removed by mistake, or for being away too long, waits to be added again.
	config.ShutdownOnRemove = false
	// startRaft halves the first two once Raft runs, and says why.
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = 2*leaderTimeout, 2*leaderTimeout, leaderTimeout
	return config
}

// startRaft loads the server's data and starts Raft on it.
func (s *Server) startRaft() (err error) {
	// Raft and bolt panic on a log that they cannot read.
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the Raft log in %s is damaged: %v", s.config.DataDir, p)
		}
	}()
	if err := s.load(); err != nil {
		return err
	}
	s.storage.OnSnapshot = func(took time.Duration) { s.metrics.Snapshot.Observe(took.Seconds()) }
	if s.raft, err = s.cluster.StartRaft(s.raftConfig(), s.storage.Lazy.FSM(s.fsm), s.storage); err != nil {
		return err
	}
	// Shortening the heartbeat timeout makes a follower look for its leader at once. So a sole voter elects
	// itself without delay, and yet runs with ordinary timeouts, which cost no CPU while it is idle.
	timeouts := s.raft.ReloadableConfig()
	timeouts.HeartbeatTimeout, timeouts.ElectionTimeout = leaderTimeout, leaderTimeout
	return s.raft.ReloadConfig(timeouts)
}

// keyRemedy is the advice for encryption.ErrNoKey.
const keyRemedy = "start the servers with the -tls-dir that it was written under, or with that folder's " + certs.GossipFile +
	" added to the file " + certs.OldGossipFile + " of their own"

// withRemedy adds advice to an error from reading the data in dir, if there is any to give.
func withRemedy(dir string, err error) error {
	switch {
	case dir == "":
		return err
	case errors.Is(err, fsm.ErrNewerFormat):
		return fmt.Errorf("%w; run that version or a later one", err)
	case errors.Is(err, encryption.ErrNoKey):
		return fmt.Errorf("%w; %s", err, keyRemedy)
	case raftstore.IsDamage(err):
		return fmt.Errorf("%w; move the folder %s aside and start again: the cluster's other servers then send the state, "+
			"or without any, `weir operator snapshot restore` loads a backup", err, dir)
	case disk.IsFull(err):
		return fmt.Errorf("%w; make room and start again, and nothing is lost", raftstore.WrapFullDisk(err))
	}
	return err
}
