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
	healthyContact = time.Second
	healthyLag     = 250
	// stableFor is how long a new server is healthy before it gets a vote.
	stableFor = 3 * time.Second
	// pilotInterval is how often the leader takes stock of the servers. Each has half of it to answer.
	pilotInterval = time.Second
	// strayFor is how long gossip still lists a server that is down and not in Raft.
	strayFor = 10 * time.Second
	// leastServers is the size below which a dead server is kept, unless more were expected. Without it two would be left, and no safer.
	leastServers = 3
)

// Manage keeps Raft's configuration in step with gossip while this server leads.
// It adds servers without a vote; autopilot promotes them, and drops those that have long been dead.
func (s *Cluster) Manage(ctx context.Context) {
	p := &pilot{Cluster: s, life: ctx, downSince: map[raft.ServerID]time.Time{}}
	p.auto = autopilot.New(pilotedRaft{s.raft, s}, p, autopilot.WithPromoter(p), autopilot.WithLogger(quiet.Raft(ctx, s.log)),
		autopilot.WithUpdateInterval(pilotInterval), autopilot.WithReconcileInterval(pilotInterval))
	p.auto.Start(ctx)
	defer func() { <-p.auto.Stop() }()
	for ctx.Err() == nil {
		for _, m := range s.roster.Alive() {
			if err := p.admit(m); err != nil && ctx.Err() == nil && p.complaint.Allows(time.Minute) {
				s.log.Warn("cannot add a server", "name", m.Name, "reason", err)
			}
		}
		p.forgetStrays()
		select {
		case <-s.gossip.Changed():
		case <-time.After(pilotInterval):
		case <-ctx.Done():
		}
	}
}

// pilotedRaft keeps autopilot, whose picture may be a moment old, from bringing back a server that was removed meanwhile.
type pilotedRaft struct {
	*raft.Raft
	server *Cluster
}

func (r pilotedRaft) AddVoter(id raft.ServerID, address raft.ServerAddress, after uint64, timeout time.Duration) raft.IndexFuture {
	r.server.dropping.Lock()
	defer r.server.dropping.Unlock()
	entry, isMember := r.server.entryOf(id)
	if !isMember || entry.Suffrage == raft.Voter && entry.Address == address {
		return r.GetConfiguration() // It is a future that has succeeded.
	}
	added := r.Raft.AddVoter(id, address, after, timeout)
	if added.Error() == nil && entry.Suffrage != raft.Voter {
		r.server.log.Info("a server has got its vote", "name", r.server.roster.Find(string(id)).Name)
	}
	return added
}

// pilot is autopilot's view of the servers during one spell of leading.
type pilot struct {
	*Cluster
	autopilot.StablePromoter
	auto      *autopilot.Autopilot
	life      context.Context
	complaint quiet.Throttle
	// downSince belongs to the goroutine in which autopilot looks for dead servers.
	downSince map[raft.ServerID]time.Time
	// strays are the servers that are down and not in Raft, and since when.
	strays map[string]time.Time
}

// forgetStrays waits until all must have noticed that a server is down. Whoever forgets one that it takes for alive never hears of its return.
func (p *pilot) forgetStrays() {
	strays := map[string]time.Time{}
	for _, m := range p.roster.All() {
		if _, isMember := p.entryOf(raft.ServerID(m.ID)); m.Alive || isMember {
			continue
		}
		if since := cmp.Or(p.strays[m.ID], time.Now()); time.Since(since) < strayFor {
			strays[m.ID] = since
		} else {
			p.gossip.Forget(m.ID)
		}
	}
	p.strays = strays
}

func (p *pilot) admit(m gossip.Member) error {
	entry, isMember := p.entryOf(raft.ServerID(m.ID))
	switch {
	case string(entry.Address) == m.RPCAddr:
		return nil
	case m.ID == p.config.ID:
		return p.PublishAddress()
	case isMember && !p.isInUse(entry.Address):
		// Raft dials what gossip says, and hashicorp/raft changes a follower's address without locking out its readers.
		return nil
	case p.identity.isForeign(m.Cluster):
		return errors.New("it belongs to another cluster; empty its data folder to let it join this one")
	case m.Format < fsm.FormatVersion:
		return errors.New("it is of an older version, which cannot read this cluster's data")
	}
	// Gossip takes a while to notice that a server is gone, and a wiped one may have its address by then.
	if _, err := p.statusOf(p.life, m.ID, m.RPCAddr); err != nil {
		return err
	}
	for _, other := range p.Servers() {
		// Two live servers have swapped addresses. Gossip's are the ones in use, so nobody need lose a vote over it.
		if now := p.roster.Find(string(other.ID)); string(other.Address) == m.RPCAddr && now.Alive && now.RPCAddr != m.RPCAddr {
			return nil
		}
	}
	if !isMember {
		p.log.Info("adding a server", "name", m.Name, "address", m.RPCAddr)
	}
	return p.auto.AddServer(&autopilot.Server{ID: raft.ServerID(m.ID), Address: raft.ServerAddress(m.RPCAddr)})
}

// isInUse reports whether a live server is at an address. Raft records an address for only one server.
func (p *pilot) isInUse(address raft.ServerAddress) bool {
	return slices.ContainsFunc(p.roster.All(), func(m gossip.Member) bool { return m.Alive && m.RPCAddr == string(address) })
}

func (p *pilot) AutopilotConfig() *autopilot.Config {
	least := leastServers
	for _, m := range p.roster.All() {
		least = max(least, m.Expect)
	}
	return &autopilot.Config{
		CleanupDeadServers: true, MinQuorum: uint(least),
		LastContactThreshold: healthyContact, MaxTrailingLogs: healthyLag, ServerStabilizationTime: stableFor,
	}
}

func (*pilot) NotifyState(*autopilot.State) {}

// KnownServers lists every member of Raft, since autopilot would drop at once any that gossip has not heard of.
func (p *pilot) KnownServers() map[raft.ServerID]*autopilot.Server {
	known := map[raft.ServerID]*autopilot.Server{}
	for _, entry := range p.Servers() {
		m := p.roster.Find(string(entry.ID))
		server := &autopilot.Server{
			ID: entry.ID, Name: m.Name, Address: entry.Address, IsLeader: entry.ID == p.ID(),
			NodeStatus: autopilot.NodeFailed, NodeType: autopilot.NodeVoter,
		}
		if m.Alive {
			server.NodeStatus = autopilot.NodeAlive
		}
		known[entry.ID] = server
	}
	return known
}

func (p *pilot) FetchServerStats(ctx context.Context, servers map[raft.ServerID]*autopilot.Server) map[raft.ServerID]*autopilot.ServerStats {
	all := map[raft.ServerID]*autopilot.ServerStats{}
	var asking sync.WaitGroup
	for id, server := range servers {
		stats := &autopilot.ServerStats{LastContact: -1}
		all[id] = stats
		asking.Go(func() {
			if status, err := p.statusOf(ctx, string(id), p.Locate(id, server.Address)); err == nil {
				*stats = autopilot.ServerStats{LastContact: status.LastContact, LastTerm: status.LastTerm, LastIndex: status.LastIndex}
			}
		})
	}
	asking.Wait()
	return all
}

// FilterFailedServerRemovals spares the servers that have not been down for long, such as one that is restarting.
func (p *pilot) FilterFailedServerRemovals(_ *autopilot.Config, _ *autopilot.State, failed *autopilot.FailedServers) *autopilot.FailedServers {
	down := map[raft.ServerID]time.Time{}
	spare := func(server *autopilot.Server) bool {
		// Raft may still reach a server that gossip does not.
		since := cmp.Or(p.downSince[server.ID], time.Now())
		if accepted := p.peers.lastAccepted(server.ID); accepted.After(since) {
			since = accepted
		}
		down[server.ID] = since
		return time.Since(since) < p.config.Gossip.DeadAfter
	}
	dead := &autopilot.FailedServers{
		FailedVoters: slices.DeleteFunc(failed.FailedVoters, spare), FailedNonVoters: slices.DeleteFunc(failed.FailedNonVoters, spare),
	}
	p.downSince = down
	return dead
}

func (p *pilot) RemoveFailedServer(server *autopilot.Server) {
	p.log.Warn("dropping a dead server", "name", server.Name, "address", server.Address)
	if err := p.drop(server.ID); err != nil {
		p.log.Warn("cannot drop a dead server", "name", server.Name, "error", err)
	}
}
