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
	"github.com/weirflow/weir/agent/server/raftstore"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

const (
	gossipFile       = "gossip"
	foundingInterval = 200 * time.Millisecond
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

// bootstrap founds a cluster of one if the server is new and expects no others. Any other new server waits for gossip.
func (c *Cluster) bootstrap(config *raft.Config, storage *raftstore.Store) error {
	isNew, err := storage.IsEmpty()
	if err != nil {
		return err
	}
	switch gossip := c.config.Gossip; {
	case c.identity.clusterID() != "":
		return nil
	case !isNew:
		// Only a founder that crashed has entries and no cluster ID.
		return c.identity.joinNewCluster()
	case gossip != nil && len(gossip.Join) == 0 && gossip.Expect == 0:
		return errors.New("a new server needs -bootstrap-expect to found a cluster, or -join to enter one")
	case gossip != nil && (len(gossip.Join) > 0 || gossip.Expect > 1):
		return nil
	}
	self := raft.Server{Suffrage: raft.Voter, ID: c.ID(), Address: raft.ServerAddress(c.config.Advertise)}
	members := raft.Configuration{Servers: []raft.Server{self}}
	if err := raft.BootstrapCluster(config, storage.Logs, storage.Stable, storage.Snapshots, c.transport, members); err != nil {
		return fmt.Errorf("founding the cluster: %w", err)
	}
	return c.identity.joinNewCluster()
}

// JoinError says why the server is not yet a member of a cluster. It is nil for a member, and if no reason is known.
func (c *Cluster) JoinError() error {
	if err := c.foundingErr.Load(); err != nil && c.identity.clusterID() == "" {
		return *err
	}
	if len(c.Servers()) == 0 && c.identity.clusterID() != "" {
		return errors.New("a cluster has claimed this server but sent it nothing yet; if that cluster is gone, empty the data folder")
	}
	return nil
}

// startGossip also starts the search for a cluster, if the server belongs to none.
func (c *Cluster) startGossip() (err error) {
	if c.config.Gossip == nil {
		return nil
	}
	config := gossip.Config{
		Self: gossip.Member{
			ID: c.config.ID, Name: c.config.Name, Version: c.config.Version, RPCAddr: c.config.Advertise,
			Cluster: c.identity.clusterID(), Expect: c.config.Gossip.Expect, Format: fsm.FormatVersion,
		},
		Bind: c.config.Gossip.Bind, Advertise: c.config.Gossip.Advertise, Join: c.config.Gossip.Join,
		Key: cmp.Or(c.config.Keys, &certs.Keys{}).Gossip, Insecure: c.config.Insecure, Roster: &c.roster, Logger: c.log.Named("gossip"),
	}
	if c.config.DataDir != "" {
		config.File = filepath.Join(c.config.DataDir, gossipFile)
	}
	c.gossip, err = gossip.Start(config)
	if err == nil && config.Self.Cluster == "" {
		c.tasks.Go(c.findCluster)
	}
	return err
}

// findCluster keeps trying to found a cluster until the server belongs to one, whoever founded it.
func (c *Cluster) findCluster() {
	var warnings quiet.Throttle
	warnings.Do(0, func() {}) // This holds back the first warning for one interval.
	for c.ctx.Err() == nil {
		if err := c.tryToFound(); err != nil {
			c.foundingErr.Store(&err)
			warnings.Do(warningInterval, func() { c.log.Warn("not yet part of a cluster", "reason", err) })
		}
		if id := c.identity.clusterID(); id != "" {
			c.gossip.Announce(id)
			return
		}
		_ = pause.For(c.ctx, foundingInterval)
	}
}

// tryToFound founds a cluster, or says what it waits for. Of the servers that see each other, only the one with the lowest ID
// founds, and only after each of the others has answered that it sees the same servers and has no cluster.
func (c *Cluster) tryToFound() error {
	c.identity.deciding.Lock()
	defer c.identity.deciding.Unlock()
	if c.identity.clusterID() != "" {
		return nil
	}
	alive := c.roster.Alive()
	if err := c.checkMayFound(alive); err != nil {
		return err
	}
	var members raft.Configuration
	for _, m := range alive {
		if err := c.checkAgreement(m, idsOf(alive)); err != nil {
			return err
		}
		members.Servers = append(members.Servers, raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(m.ID), Address: raft.ServerAddress(m.RPCAddr)})
	}
	if err := c.raft.BootstrapCluster(members).Error(); err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
		return fmt.Errorf("founding the cluster: %w", err)
	}
	c.log.Info("founded a cluster", "servers", len(alive))
	return c.identity.joinNewCluster()
}

// checkMayFound returns nil if, by what gossip says, this server is the one to found the cluster now.
func (c *Cluster) checkMayFound(alive []gossip.Member) error {
	expect := c.config.Gossip.Expect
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
	case alive[founder].ID != c.config.ID:
		return fmt.Errorf("waiting for %s to found the cluster", alive[founder].Name)
	case expect == 1 && !c.gossip.ReachedAll():
		// A wiped server that has not yet reached the others would otherwise found a second cluster.
		return errors.New("waiting for every -join address to answer")
	}
	return nil
}

// checkAgreement asks a server whether it agrees to the founding. No answer counts as no, since it may have a cluster already.
func (c *Cluster) checkAgreement(m gossip.Member, alive []string) error {
	if m.ID == c.config.ID {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.ctx, statusTimeout)
	defer cancel()
	switch reply, err := transport.ServerFounding.Call(ctx, c.pool.To(m.RPCAddr), &msg.Empty{}); {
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

// Founding answers another server's checkAgreement. It fails while this server tries to found, so two never found at once.
func (c *Cluster) Founding() (*msg.FoundingReply, error) {
	if !c.identity.deciding.TryLock() {
		return nil, msg.Errorf(msg.CodeUnavailable, "it is busy")
	}
	defer c.identity.deciding.Unlock()
	return &msg.FoundingReply{ID: c.config.ID, Cluster: c.identity.clusterID(), Alive: idsOf(c.roster.Alive())}, nil
}

func idsOf(members []gossip.Member) []string {
	return lists.Map(members, func(m gossip.Member) string { return m.ID })
}
