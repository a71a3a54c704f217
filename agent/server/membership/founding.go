package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/gossip"
	"github.com/weirflow/weir/agent/server/quiet"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

const (
	gossipFile    = "gossip"
	foundingPause = 200 * time.Millisecond
	// AskTimeout bounds a question to another server about itself.
	AskTimeout = time.Second
)

// GossipConfig says how a server finds the others.
type GossipConfig struct {
	Bind, Advertise netip.AddrPort
	Join            []string
	// Expect is how many servers must be there to found a cluster. With zero this one only joins.
	Expect int
	// DeadAfter is how long a server is down before it may be dropped from Raft.
	DeadAfter time.Duration
}

// Bootstrap founds a cluster of one if the server is new and expects no others. Any other new server waits for gossip.
// It is called before Raft starts, and write stores the first configuration.
func (s *Cluster) Bootstrap(isNew bool, write func(raft.Configuration) error) error {
	switch gossip := s.config.Gossip; {
	case s.identity.knownCluster() != "":
		return nil
	case !isNew:
		// Only a founder that crashed has entries and no cluster ID.
		return s.identity.mint()
	case gossip != nil && len(gossip.Join) == 0 && gossip.Expect == 0:
		return errors.New("a new server needs -bootstrap-expect to found a cluster, or -join to enter one")
	case gossip != nil && (len(gossip.Join) > 0 || gossip.Expect > 1):
		return nil
	}
	self := raft.Server{Suffrage: raft.Voter, ID: s.ID(), Address: raft.ServerAddress(s.config.Advertise)}
	if err := write(raft.Configuration{Servers: []raft.Server{self}}); err != nil {
		return fmt.Errorf("founding the cluster: %w", err)
	}
	return s.identity.mint()
}

// JoinError says why the server is not yet a member of a cluster. It is nil for a member, and if no reason is known.
func (s *Cluster) JoinError() error {
	if err := s.obstacle.Load(); err != nil && s.identity.knownCluster() == "" {
		return *err
	}
	if len(s.Servers()) == 0 && s.identity.knownCluster() != "" {
		return errors.New("a cluster has claimed this server but sent it nothing yet; if that cluster is gone, empty the data folder")
	}
	return nil
}

func (s *Cluster) startGossip() (err error) {
	if s.config.Gossip == nil {
		return nil
	}
	c := gossip.Config{
		Self: gossip.Member{
			ID: s.config.ID, Name: s.config.Name, Version: s.config.Version, RPCAddr: s.config.Advertise,
			Cluster: s.identity.knownCluster(), Expect: s.config.Gossip.Expect, Format: fsm.FormatVersion,
		},
		Bind: s.config.Gossip.Bind, Advertise: s.config.Gossip.Advertise, Join: s.config.Gossip.Join,
		Key: cmp.Or(s.config.Keys, &certs.Keys{}).Gossip, Insecure: s.config.Insecure, Roster: &s.roster, Logger: s.log.Named("gossip"),
	}
	if s.config.DataDir != "" {
		c.File = filepath.Join(s.config.DataDir, gossipFile)
	}
	s.gossip, err = gossip.Start(c)
	if err == nil && c.Self.Cluster == "" {
		s.tasks.Go(s.findCluster)
	}
	return err
}

// findCluster tries to found a cluster until the server belongs to one, its own or another's.
func (s *Cluster) findCluster() {
	var reminder quiet.Throttle
	reminder.Allows(0)
	for {
		if err := s.found(); err != nil {
			s.obstacle.Store(&err)
			if reminder.Allows(complaintGap) {
				s.log.Warn("not yet part of a cluster", "reason", err)
			}
		}
		select {
		case <-s.identity.joined:
			s.gossip.Announce(s.identity.knownCluster())
			return
		case <-s.life.Done():
			return
		case <-time.After(foundingPause):
		}
	}
}

// found founds a cluster or says what stands in the way. Of the servers that see each other only the one with the
// lowest ID does, and only once each other has answered that it sees the same ones and has no cluster.
func (s *Cluster) found() error {
	s.identity.deciding.Lock()
	defer s.identity.deciding.Unlock()
	if s.identity.knownCluster() != "" {
		return nil
	}
	alive := s.roster.Alive()
	if err := s.mayFound(alive); err != nil {
		return err
	}
	var members raft.Configuration
	for _, m := range alive {
		if m.ID != s.config.ID {
			if err := s.askToFound(m, idsOf(alive)); err != nil {
				return err
			}
		}
		members.Servers = append(members.Servers, raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(m.ID), Address: raft.ServerAddress(m.RPCAddr)})
	}
	if err := s.raft.BootstrapCluster(members).Error(); err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
		return fmt.Errorf("founding the cluster: %w", err)
	}
	s.log.Info("founded a cluster", "servers", len(alive))
	return s.identity.mint()
}

func (s *Cluster) mayFound(alive []gossip.Member) error {
	expect := s.config.Gossip.Expect
	for _, m := range alive {
		if m.Cluster != "" {
			return fmt.Errorf("waiting for the leader of %s's cluster to add this server; if that cluster has lost its quorum, see `weir operator raft recover`", m.Name)
		}
	}
	for _, m := range alive {
		if m.Expect != expect && m.Expect != 0 && expect != 0 {
			return fmt.Errorf("this server has -bootstrap-expect %d, and %s has %d", expect, m.Name, m.Expect)
		}
	}
	founder := slices.IndexFunc(alive, func(m gossip.Member) bool { return m.Expect != 0 })
	switch {
	case founder < 0:
		return errors.New("waiting for a cluster to join: no server in sight has one, or has -bootstrap-expect")
	case len(alive) < alive[founder].Expect:
		return fmt.Errorf("waiting for servers: %d of %d are in sight", len(alive), alive[founder].Expect)
	case alive[founder].ID != s.config.ID:
		return fmt.Errorf("waiting for %s to found the cluster", alive[founder].Name)
	case expect == 1 && !s.gossip.ReachedAll():
		// Nobody would stop a wiped server from founding a second cluster.
		return errors.New("waiting for every -join address to answer")
	}
	return nil
}

// askToFound takes silence for "not yet", since the server may be one of a cluster that exists.
func (s *Cluster) askToFound(m gossip.Member, alive []string) error {
	ctx, cancel := context.WithTimeout(s.life, AskTimeout)
	defer cancel()
	switch reply, err := transport.ServerFounding.Call(ctx, s.pool.To(m.RPCAddr), &msg.Empty{}); {
	case err != nil:
		return fmt.Errorf("waiting for %s to answer at %s: %w", m.Name, m.RPCAddr, err)
	case reply.ID != m.ID:
		return fmt.Errorf("%s advertises %s, where another server answers", m.Name, m.RPCAddr)
	case reply.Cluster != "":
		return fmt.Errorf("%s has a cluster already", m.Name)
	case !slices.Equal(reply.Alive, alive):
		return fmt.Errorf("waiting for %s to see the same servers as this one", m.Name)
	}
	return nil
}

// Founding implements rpc.Peers. A server that is itself deciding gives no answer, so two never found at once.
func (s *Cluster) Founding() (*msg.FoundingReply, error) {
	if !s.identity.deciding.TryLock() {
		return nil, msg.Errorf(msg.CodeUnavailable, "it is busy")
	}
	defer s.identity.deciding.Unlock()
	return &msg.FoundingReply{ID: s.config.ID, Cluster: s.identity.knownCluster(), Alive: idsOf(s.roster.Alive())}, nil
}

func idsOf(members []gossip.Member) []string {
	ids := make([]string, len(members))
	for i, m := range members {
		ids[i] = m.ID
	}
	return ids
}
