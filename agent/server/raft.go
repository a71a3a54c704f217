package server

import (
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	// trailingEntries stay in the log after a snapshot, for followers that are a little behind.
	trailingEntries = 1024
	peerConnections = 3
	peerTimeout     = 10 * time.Second
)

func (s *Server) startRaft() (err error) {
	// Raft and bolt panic on a log that they cannot read.
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the Raft log in %s is damaged: %v", s.config.DataDir, p)
		}
	}()
	log := raftLogger{s.log.Named("raft")}
	s.peers = raft.NewNetworkTransportWithLogger(s.port, peerConnections, peerTimeout, log)
	if s.storage, err = openStorage(s.config.DataDir, log); err != nil {
		return err
	}
	if err := s.storage.restore(s.fsm); err != nil {
		return err
	}

	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(s.config.ID)
	config.Logger = log
	config.TrailingLogs = trailingEntries
	config.NoSnapshotRestoreOnStart = true
	heartbeat := config.HeartbeatTimeout
	config.HeartbeatTimeout *= 2
	config.ElectionTimeout *= 2

	if err := s.storage.found(config, s.peers); err != nil {
		return err
	}
	if s.raft, err = raft.NewRaft(config, s.fsm, s.storage.logs, s.storage.stable, s.storage.snapshots, s.peers); err != nil {
		return fmt.Errorf("starting Raft: %w", err)
	}
	if _, member := s.ownEntry(); !member {
		return fmt.Errorf("the Raft log in %s belongs to another server than %s", s.config.DataDir, s.config.ID)
	}

	// Shortening the heartbeat timeout makes a follower look for its leader at once. So a sole voter elects
	// itself without delay, and yet runs with ordinary timeouts, which cost no CPU while it is idle.
	timeouts := s.raft.ReloadableConfig()
	timeouts.HeartbeatTimeout, timeouts.ElectionTimeout = heartbeat, heartbeat
	return s.raft.ReloadConfig(timeouts)
}

func (s *Server) members() []raft.Server { return s.raft.GetConfiguration().Configuration().Servers }

func (s *Server) ownEntry() (raft.Server, bool) {
	for _, member := range s.members() {
		if member.ID == raft.ServerID(s.config.ID) {
			return member, true
		}
	}
	return raft.Server{}, false
}

// publishAddress corrects the leader's own entry in the configuration after a restart on another port.
func (s *Server) publishAddress() error {
	own, _ := s.ownEntry()
	if address := raft.ServerAddress(s.Addr()); own.Address != address {
		return s.raft.AddVoter(own.ID, address, 0, 0).Error()
	}
	return nil
}

// raftLogger keeps Raft's account of its routine for the debug level.
type raftLogger struct{ hclog.Logger }

func (l raftLogger) Info(message string, args ...any) { l.Debug(message, args...) }

func (l raftLogger) Warn(message string, args ...any) {
	if message == "heartbeat timeout reached, starting election" {
		l.Debug(message, args...)
		return
	}
	l.Logger.Warn(message, args...)
}

func (l raftLogger) With(args ...any) hclog.Logger { return raftLogger{l.Logger.With(args...)} }
