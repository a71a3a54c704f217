package server

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/server/quiet"
	"github.com/weirflow/weir/agent/server/raftstore"
)

const (
	// trailingEntries stay in the log after a snapshot, for followers that are a little behind.
	trailingEntries = 1024
	peerConnections = 3
	peerTimeout     = 10 * time.Second
	// leaderTimeout is how long a leader may be silent, or hear no quorum. Followers look at random times,
	// so an election comes one to three times as long after a leader's death.
	leaderTimeout = 750 * time.Millisecond
)

// openRaft reads the server's data, and readies all that Raft needs.
func (s *Server) openRaft() (err error) {
	s.storage, err = raftstore.Open(s.config.DataDir, s.raftLog())
	if err != nil {
		return err
	}
	if err := s.storage.Load(s.fsm); err != nil {
		return err
	}
	// Without room it could only stand for one election after another.
	if err := s.storage.Reserve(0); err != nil {
		return err
	}
	s.config.ID, err = loadID(s.storage.Stable, s.config.ID)
	if err != nil {
		return err
	}
	if err := s.storage.NoteKeys(s.config.keys()); err != nil {
		return err
	}
	s.identity = loadIdentity(s.config.ID, s.storage.Stable)
	s.port = newPort(&s.config, s.identity, &s.roster)
	s.peers = &peers{
		NetworkTransport: raft.NewNetworkTransportWithLogger(s.port, peerConnections, peerTimeout, s.raftLog()),
		locate:           s.locate, accepted: map[raft.ServerID]time.Time{},
	}
	return nil
}

func (s *Server) raftConfig() *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = s.id(), s.raftLog()
	config.TrailingLogs = trailingEntries
	config.NoSnapshotRestoreOnStart = true
	// A server that was removed by mistake, or for being away too long, waits to be added again.
	config.ShutdownOnRemove = false
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = 2*leaderTimeout, 2*leaderTimeout, leaderTimeout
	return config
}

func (s *Server) startRaft() (err error) {
	// Raft and bolt panic on a log that they cannot read.
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the Raft log in %s is damaged: %v", s.config.DataDir, p)
		}
	}()
	if err := s.openRaft(); err != nil {
		return err
	}
	config := s.raftConfig()
	if err := s.settleOrigin(config); err != nil {
		return err
	}
	snapshots := timedSnapshots{s.storage.Snapshots, s.metrics}
	s.raft, err = raft.NewRaft(config, s.fsm, s.storage.Logs, s.storage.Stable, snapshots, s.peers)
	if err != nil {
		return fmt.Errorf("starting Raft: %w", err)
	}
	if _, member := s.entryOf(s.id()); !member && s.config.Gossip == nil {
		return fmt.Errorf("the Raft log in %s belongs to another server than %s", s.config.DataDir, s.config.ID)
	}
	if others := len(s.members()) - 1; others > 0 && s.config.Gossip == nil {
		return fmt.Errorf("the Raft log in %s is of a cluster with %d other servers: start it with -server", s.config.DataDir, others)
	}

	// Shortening the heartbeat timeout makes a follower look for its leader at once. So a sole voter elects
	// itself without delay, and yet runs with ordinary timeouts, which cost no CPU while it is idle.
	timeouts := s.raft.ReloadableConfig()
	timeouts.HeartbeatTimeout, timeouts.ElectionTimeout = leaderTimeout, leaderTimeout
	return s.raft.ReloadConfig(timeouts)
}

// settleOrigin founds a cluster of one, if that is what a new server is to be. Any other waits for gossip.
func (s *Server) settleOrigin(config *raft.Config) error {
	isNew, err := s.storage.IsNew()
	if err != nil || s.identity.knownCluster() != "" {
		return err
	}
	switch gossip := s.config.Gossip; {
	case !isNew:
		// Only a founder that crashed has entries and no cluster.
	case gossip != nil && len(gossip.Join) == 0 && gossip.Expect == 0:
		return errors.New("a new server needs -bootstrap-expect to found a cluster, or -join to enter one")
	case gossip != nil && (len(gossip.Join) > 0 || gossip.Expect > 1):
		return nil
	default:
		if err := raft.BootstrapCluster(config, s.storage.Logs, s.storage.Stable, s.storage.Snapshots, s.peers, s.alone()); err != nil {
			return fmt.Errorf("founding the cluster: %w", err)
		}
	}
	return s.identity.mint()
}

func (s *Server) alone() raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{Suffrage: raft.Voter, ID: s.id(), Address: raft.ServerAddress(s.Addr())}}}
}

func (s *Server) id() raft.ServerID { return raft.ServerID(s.config.ID) }

func (s *Server) members() []raft.Server { return s.raft.GetConfiguration().Configuration().Servers }

func (s *Server) entryOf(id raft.ServerID) (raft.Server, bool) {
	members := s.members()
	if at := slices.IndexFunc(members, func(m raft.Server) bool { return m.ID == id }); at >= 0 {
		return members[at], true
	}
	return raft.Server{}, false
}

// locate prefers what a server gossips to what Raft has recorded, so a cluster forms again even if every address has changed.
func (s *Server) locate(id raft.ServerID, recorded raft.ServerAddress) string {
	if id == s.id() {
		return s.Addr()
	}
	return cmp.Or(s.roster.Find(string(id)).RPCAddr, string(recorded))
}

// publishAddress corrects the leader's own entry in the configuration after a restart on another port.
func (s *Server) publishAddress() error {
	address := raft.ServerAddress(s.Addr())
	// If another's entry still has the address, that is corrected first, as gossip brings news of it.
	if slices.ContainsFunc(s.members(), func(m raft.Server) bool { return m.Address == address }) {
		return nil
	}
	return s.raft.AddVoter(s.id(), address, 0, 0).Error()
}

// stillLeads reports whether a quorum accepts this server as its leader after the call. VerifyLeader alone would count
// the answer to an earlier heartbeat, which may have lain unread through a pause in which another leader was elected.
func (s *Server) stillLeads() bool {
	for asked := time.Now(); !s.peers.acceptedSince(asked, s.id(), s.members()); {
		if s.life.Err() != nil || s.raft.VerifyLeader().Error() != nil {
			return false
		}
	}
	return true
}

func (s *Server) raftLog() hclog.Logger { return quiet.Raft(s.life, s.log.Named("raft")) }
