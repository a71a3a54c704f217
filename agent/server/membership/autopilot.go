package membership

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"

	"github.com/weirflow/weir/agent/gossip"
	"github.com/weirflow/weir/agent/server/quiet"
	"github.com/weirflow/weir/fsm"
)

const (
	// A server is healthy if it has heard from the leader this recently, and lacks at most so many entries.
	// It also marks itself as unhealthy once it is healthyDelay behind.
	healthyContact = time.Second
	healthyLag     = 250
	// stableFor is how long a new server is healthy before it gets a vote.
	stableFor = 3 * time.Second
	// autopilotInterval is how often the leader checks the servers. Each has half of that time to answer.
	autopilotInterval = time.Second
	// forgetAfter is how long gossip still lists a server that is down and not in Raft.
	forgetAfter = 10 * time.Second
	// minServers is the size below which autopilot removes no dead server. Two servers would be no safer than three with one dead.
	minServers = 3
)

// Manage keeps Raft's configuration in step with gossip while this server leads.
// It adds servers without a vote; autopilot promotes them, and drops those that have long been dead.
func (c *Cluster) Manage(ctx context.Context) {
	mgr := &manager{Cluster: c}
	mgr.auto = autopilot.New(autopilotRaft{c.raft, c}, mgr, autopilot.WithPromoter(mgr), autopilot.WithLogger(quiet.Raft(ctx, c.log)),
		autopilot.WithUpdateInterval(autopilotInterval), autopilot.WithReconcileInterval(autopilotInterval))
	mgr.auto.Start(ctx)
	defer func() { <-mgr.auto.Stop() }()
	var warnings quiet.Throttle
	for ctx.Err() == nil {
		for _, m := range c.roster.Alive() {
			if err := mgr.addOrUpdate(ctx, m); err != nil && ctx.Err() == nil {
				warnings.Do(time.Minute, func() { c.log.Warn("cannot add a server", "name", m.Name, "reason", err) })
			}
		}
		mgr.forgetRemoved()
		select {
		case <-c.gossip.Changed():
		case <-time.After(autopilotInterval):
		case <-ctx.Done():
		}
	}
}

// autopilotRaft keeps autopilot, whose view may be a moment old, from bringing back a server that was removed meanwhile.
type autopilotRaft struct {
	*raft.Raft
	cluster *Cluster
}

func (r autopilotRaft) AddVoter(id raft.ServerID, address raft.ServerAddress, after uint64, timeout time.Duration) raft.IndexFuture {
	r.cluster.removing.Lock()
	defer r.cluster.removing.Unlock()
	entry, isMember := r.cluster.raftEntry(id)
	if !isMember || entry.Suffrage == raft.Voter && entry.Address == address {
		return r.GetConfiguration() // This serves as a future that has succeeded.
	}
	added := r.Raft.AddVoter(id, address, after, timeout)
	if added.Error() == nil && entry.Suffrage != raft.Voter {
		r.cluster.log.Info("a server has got its vote", "name", r.cluster.Locate(id, address).Name)
	}
	return added
}

// manager tells autopilot about the servers, and acts on its decisions. One lasts while this server leads.
type manager struct {
	*Cluster
	autopilot.StablePromoter
	auto *autopilot.Autopilot
	// downSince holds when each failed server was last known to be up. Only autopilot's search for dead servers uses it.
	downSince map[raft.ServerID]time.Time
	// removedSince holds when each server was first seen to be both down and not in Raft.
	removedSince map[string]time.Time
}

// forgetRemoved takes the servers that are down and not in Raft out of gossip. It first lets everyone notice that they are down,
// because a server that forgets another while taking it for alive never hears of its return.
func (mgr *manager) forgetRemoved() {
	removedSince := map[string]time.Time{}
	for _, m := range mgr.roster.All() {
		if _, isMember := mgr.raftEntry(raft.ServerID(m.ID)); m.Alive || isMember {
			continue
		}
		if since := cmp.Or(mgr.removedSince[m.ID], time.Now()); time.Since(since) < forgetAfter {
			removedSince[m.ID] = since
		} else {
			mgr.gossip.Forget(m.ID)
		}
	}
	mgr.removedSince = removedSince
}

// addOrUpdate adds a live server to Raft, or corrects its address there if that is needed.
func (mgr *manager) addOrUpdate(ctx context.Context, m gossip.Member) error {
	entry, isMember := mgr.raftEntry(raft.ServerID(m.ID))
	switch {
	case string(entry.Address) == m.RPCAddr:
		return nil
	case m.ID == mgr.config.ID:
		return mgr.PublishAddress()
	case isMember && !mgr.isLiveAddress(entry.Address):
		// The old address is harmless, since Raft dials the one in gossip. Changing it is a data race in hashicorp/raft.
		return nil
	case mgr.identity.isForeign(m.Cluster):
		return errors.New("it belongs to another cluster; empty its data folder to let it join this one")
	case m.Format < fsm.FormatVersion:
		return errors.New("it is of an older version, which cannot read this cluster's data")
	}
	// Gossip takes a while to notice that a server is gone, and a wiped one may have its address by then.
	if _, err := mgr.fetchStatus(ctx, m.ID, m.RPCAddr); err != nil {
		return err
	}
	for _, other := range mgr.Servers() {
		// Two live servers have swapped addresses. Raft dials those in gossip anyway, so neither need lose its vote.
		if now := mgr.roster.Find(string(other.ID)); string(other.Address) == m.RPCAddr && now.Alive && now.RPCAddr != m.RPCAddr {
			return nil
		}
	}
	if !isMember {
		mgr.log.Info("adding a server", "name", m.Name, "address", m.RPCAddr)
	}
	return mgr.auto.AddServer(&autopilot.Server{ID: raft.ServerID(m.ID), Address: raft.ServerAddress(m.RPCAddr)})
}

// isLiveAddress reports whether a live server is at an address. Raft records an address for only one server.
func (mgr *manager) isLiveAddress(address raft.ServerAddress) bool {
	return slices.ContainsFunc(mgr.roster.All(), func(m gossip.Member) bool { return m.Alive && m.RPCAddr == string(address) })
}

// AutopilotConfig keeps at least as many servers as the largest -bootstrap-expect.
func (mgr *manager) AutopilotConfig() *autopilot.Config {
	quorum := minServers
	for _, m := range mgr.roster.All() {
		quorum = max(quorum, m.Expect)
	}
	return &autopilot.Config{
		CleanupDeadServers: true, MinQuorum: uint(quorum),
		LastContactThreshold: healthyContact, MaxTrailingLogs: healthyLag, ServerStabilizationTime: stableFor,
	}
}

func (*manager) NotifyState(*autopilot.State) {}

// KnownServers lists every member of Raft, since autopilot would drop at once any that gossip has not heard of.
func (mgr *manager) KnownServers() map[raft.ServerID]*autopilot.Server {
	known := map[raft.ServerID]*autopilot.Server{}
	for _, entry := range mgr.Servers() {
		m := mgr.roster.Find(string(entry.ID))
		server := &autopilot.Server{
			ID: entry.ID, Name: m.Name, Address: entry.Address, IsLeader: entry.ID == mgr.ID(),
			NodeStatus: autopilot.NodeFailed, NodeType: autopilot.NodeVoter,
		}
		if m.Alive {
			server.NodeStatus = autopilot.NodeAlive
		}
		known[entry.ID] = server
	}
	return known
}

// FetchServerStats asks all servers at once. One that does not answer keeps a LastContact of -1, which makes it unhealthy.
func (mgr *manager) FetchServerStats(ctx context.Context, servers map[raft.ServerID]*autopilot.Server) map[raft.ServerID]*autopilot.ServerStats {
	all := map[raft.ServerID]*autopilot.ServerStats{}
	var calls sync.WaitGroup
	for id, server := range servers {
		stats := &autopilot.ServerStats{LastContact: -1}
		all[id] = stats
		calls.Go(func() {
			if status, err := mgr.fetchStatus(ctx, string(id), mgr.Locate(id, server.Address).RPCAddr); err == nil {
				*stats = autopilot.ServerStats{LastContact: status.LastContact, LastTerm: status.LastTerm, LastIndex: status.LastIndex}
			}
		})
	}
	calls.Wait()
	return all
}

// FilterFailedServerRemovals spares the servers that have not been down for long, such as one that is restarting.
func (mgr *manager) FilterFailedServerRemovals(_ *autopilot.Config, _ *autopilot.State, failed *autopilot.FailedServers) *autopilot.FailedServers {
	down := map[raft.ServerID]time.Time{}
	spare := func(server *autopilot.Server) bool {
		// Raft may still reach a server that gossip does not.
		since := cmp.Or(mgr.downSince[server.ID], time.Now())
		if accepted := mgr.transport.follower(server.ID).acceptedAt; accepted.After(since) {
			since = accepted
		}
		down[server.ID] = since
		return time.Since(since) < mgr.config.Gossip.DeadAfter
	}
	dead := &autopilot.FailedServers{
		FailedVoters: slices.DeleteFunc(failed.FailedVoters, spare), FailedNonVoters: slices.DeleteFunc(failed.FailedNonVoters, spare),
	}
	mgr.downSince = down
	return dead
}

func (mgr *manager) RemoveFailedServer(server *autopilot.Server) {
	mgr.log.Warn("dropping a dead server", "name", server.Name, "address", server.Address)
	if err := mgr.remove(server.ID); err != nil {
		mgr.log.Warn("cannot drop a dead server", "name", server.Name, "error", err)
	}
}
