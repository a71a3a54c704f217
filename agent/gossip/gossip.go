// Package gossip is how servers find each other, over Serf. What it says is a hint; Raft's configuration is the authority.
// Start with Start, which keeps a Roster of the servers up to date.
package gossip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/serf/serf"

	"github.com/weirflow/weir/internal/pause"
)

const (
	// The delay between tries to join doubles from the minimum to the maximum. After a success there is still a try
	// every rejoinInterval, in case groups of servers have formed apart or have forgotten each other.
	minJoinDelay, maxJoinDelay = 250 * time.Millisecond, 2 * time.Second
	rejoinInterval             = 30 * time.Second
	// syncInterval is how often servers exchange their whole state, which repairs lost messages. Among a few servers that is cheap.
	syncInterval = 5 * time.Second
	dialTimeout  = 3 * time.Second
	// broadcastWait bounds the wait for a broadcast to be sent. The broadcast continues after that.
	broadcastWait = time.Second
)

// Config describes a server's part in gossip.
type Config struct {
	Self Member
	// Advertise is where others reach Bind.
	Bind, Advertise netip.AddrPort
	// Join are the host:port of other servers. This one's own may be among them.
	Join []string
	// Key, if set, encrypts the gossip and keeps out whoever lacks it.
	Key []byte
	// Insecure lets gossip without a key reach beyond this process's user and root.
	Insecure bool
	// File, if set, keeps the servers' addresses for the next start.
	File   string
	Roster *Roster
	Logger hclog.Logger
}

// Gossip is this server's running part in gossip.
type Gossip struct {
	config    Config
	serf      *serf.Serf
	changed   chan struct{}
	joinedAll atomic.Bool

	stop  context.CancelFunc
	tasks sync.WaitGroup
}

// Start opens the port, and keeps trying to join.
func Start(c Config) (*Gossip, error) {
	events := make(chan serf.Event, 64)
	member, err := c.open(c.serfConfig(events))
	if err != nil {
		return nil, fmt.Errorf("cannot open the gossip port %s: %w", c.Bind, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	g := &Gossip{config: c, serf: member, changed: make(chan struct{}, 1), stop: cancel}
	c.Roster.set(member.Members())
	g.tasks.Go(func() { g.follow(events) })
	// Nothing waits for this, since a join cannot be cancelled.
	go g.keepJoining(ctx)
	return g, nil
}

func (c Config) serfConfig(events chan<- serf.Event) *serf.Config {
	s := serf.DefaultConfig()
	s.NodeName, s.Tags, s.EventCh, s.SnapshotPath = c.Self.ID, c.Self.tags(), events, c.File
	s.BroadcastTimeout, s.ReconnectInterval = broadcastWait, syncInterval
	// A name conflict only means that a server has moved, and Serf's way to resolve it could shut that server down.
	s.DisableCoordinates, s.EnableNameConflictResolution = true, false
	// Serf logs at the debug level, because logChange says what an operator needs to hear.
	s.Logger, s.LogOutput = c.Logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}), nil

	m := s.MemberlistConfig
	m.BindAddr, m.BindPort = c.Bind.Addr().String(), int(c.Bind.Port())
	m.AdvertiseAddr, m.AdvertisePort = c.Advertise.Addr().String(), int(c.Advertise.Port())
	m.SecretKey, m.Logger, m.LogOutput = c.Key, s.Logger, nil
	m.PushPullInterval, m.TCPTimeout, m.DeadNodeReclaimTime = syncInterval, dialTimeout, time.Millisecond
	return s
}

// follow updates the roster after each of Serf's events.
func (g *Gossip) follow(events <-chan serf.Event) {
	for {
		select {
		case <-g.serf.ShutdownCh():
			return
		case event := <-events:
			g.config.Roster.set(g.serf.Members())
			g.logChange(event)
			select {
			case g.changed <- struct{}{}:
			default:
			}
		}
	}
}

func (g *Gossip) logChange(event serf.Event) {
	change, _ := event.(serf.MemberEvent)
	for _, raw := range change.Members {
		switch m := memberOf(raw); {
		case m.ID == g.config.Self.ID:
			continue
		case change.Type == serf.EventMemberJoin:
			g.config.Logger.Info("a server is up", "name", m.Name, "address", m.RPCAddr)
		case change.Type == serf.EventMemberFailed:
			g.config.Logger.Warn("a server is down", "name", m.Name, "address", m.RPCAddr)
		}
	}
}

// keepJoining tries the addresses to join until ctx is cancelled: often at first, and seldom once enough servers are in sight.
func (g *Gossip) keepJoining(ctx context.Context) {
	warnedAt := time.Now()
	for delay := minJoinDelay; len(g.config.Join) > 0 && ctx.Err() == nil; delay = min(2*delay, maxJoinDelay) {
		wait := delay
		err := g.join()
		g.joinedAll.Store(err == nil)
		alive := len(g.config.Roster.Alive())
		if joinedAny := err == nil || alive > 1; joinedAny && alive >= g.config.Self.Expect {
			wait = rejoinInterval
		} else if err != nil && time.Since(warnedAt) > 5*maxJoinDelay && ctx.Err() == nil {
			g.config.Logger.Warn("cannot join; is the server up, and has it the same gossip key?", "error", err)
			warnedAt = time.Now().Add(rejoinInterval) // A time in the future makes the next warning wait longer.
		}
		_ = pause.For(ctx, wait)
	}
}

// join tries each address that is not a live member's, all at once, and returns the first failure.
func (g *Gossip) join() error {
	alive := g.config.Roster.Alive()
	failures := make([]error, len(g.config.Join))
	var tries sync.WaitGroup
	for i, address := range g.config.Join {
		if !slices.ContainsFunc(alive, func(m Member) bool { return m.SerfAddr == address }) {
			tries.Go(func() { _, failures[i] = g.serf.Join([]string{address}, true) })
		}
	}
	tries.Wait()
	// Memberlist wraps even a single error in a list of several lines.
	err := cmp.Or(failures...)
	return cmp.Or(errors.Unwrap(err), err)
}

// ReachedAll reports whether every address to join has answered, and the servers that they know are in the roster.
func (g *Gossip) ReachedAll() bool {
	return g.joinedAll.Load() && len(unforgotten(g.serf.Members())) == len(g.config.Roster.All())
}

// Changed signals to one reader that the roster may have changed.
func (g *Gossip) Changed() <-chan struct{} { return g.changed }

// Announce tells the others which cluster this server has come to belong to.
func (g *Gossip) Announce(cluster string) {
	self := g.config.Self
	self.Cluster = cluster
	_ = g.serf.SetTags(self.tags()) // It fails only if the broadcast is slow.
}

// Forget takes a server that is down off everybody's roster. It comes back if it is ever started again.
func (g *Gossip) Forget(id string) {
	// RemoveFailedNodePrune would be wrong: its message can arrive after the server is back, and would hide it for good.
	_ = g.serf.RemoveFailedNode(id) // It fails only if the broadcast is slow.
}

// Close stops without leaving, since a restart must not shrink the cluster.
func (g *Gossip) Close() error {
	g.stop()
	err := g.serf.Shutdown()
	g.tasks.Wait()
	return err
}
