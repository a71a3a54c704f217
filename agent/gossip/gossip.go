// Package gossip is how servers find each other, over Serf. What it says is a hint; Raft's configuration is the authority.
package gossip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/serf/serf"
)

const (
	// The pauses between tries to join grow from the first to the second. After a success there is a try now and
	// then, for the case that groups of servers have formed apart or forgotten each other.
	firstJoinPause, lastJoinPause = 250 * time.Millisecond, 2 * time.Second
	rejoinPause                   = 30 * time.Second
	// syncInterval is how soon news that gossip dropped is made good. Among a few servers that costs nothing.
	syncInterval = 5 * time.Second
	dialTimeout  = 3 * time.Second
	// broadcastWait bounds the wait for news to go out, which goes on regardless.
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

// Gossip is a running member.
type Gossip struct {
	config  Config
	serf    *serf.Serf
	changed chan struct{}
	reached atomic.Bool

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
	// Nothing waits for this, since a join cannot be broken off.
	go g.keepJoining(ctx)
	return g, nil
}

func (c Config) serfConfig(events chan<- serf.Event) *serf.Config {
	s := serf.DefaultConfig()
	s.NodeName, s.Tags, s.EventCh, s.SnapshotPath = c.Self.ID, c.Self.tags(), events, c.File
	s.BroadcastTimeout, s.ReconnectInterval = broadcastWait, syncInterval
	// A name conflict is a server that has moved. Left to Serf, it could shut one of the two down.
	s.DisableCoordinates, s.EnableNameConflictResolution = true, false
	s.Logger, s.LogOutput = log.New(logWriter{c.Logger}, "", 0), nil

	m := s.MemberlistConfig
	m.BindAddr, m.BindPort = c.Bind.Addr().String(), int(c.Bind.Port())
	m.AdvertiseAddr, m.AdvertisePort = c.Advertise.Addr().String(), int(c.Advertise.Port())
	m.SecretKey, m.Logger, m.LogOutput = c.Key, s.Logger, nil
	m.PushPullInterval, m.TCPTimeout, m.DeadNodeReclaimTime = syncInterval, dialTimeout, time.Millisecond
	return s
}

// logWriter puts Serf's lines at the debug level. The server words what an operator needs to hear.
type logWriter struct{ log hclog.Logger }

func (w logWriter) Write(line []byte) (int, error) {
	w.log.Debug(strings.TrimSpace(string(line)))
	return len(line), nil
}

func (g *Gossip) follow(events <-chan serf.Event) {
	for {
		select {
		case <-g.serf.ShutdownCh():
			return
		case event := <-events:
			g.config.Roster.set(g.serf.Members())
			g.report(event)
			select {
			case g.changed <- struct{}{}:
			default:
			}
		}
	}
}

func (g *Gossip) report(event serf.Event) {
	change, _ := event.(serf.MemberEvent)
	for _, raw := range change.Members {
		switch m := memberOf(raw); {
		case m.ID == g.config.Self.ID:
		case change.Type == serf.EventMemberJoin:
			g.config.Logger.Info("a server is up", "name", m.Name, "address", m.RPCAddr)
		case change.Type == serf.EventMemberFailed:
			g.config.Logger.Warn("a server is down", "name", m.Name, "address", m.RPCAddr)
		}
	}
}

func (g *Gossip) keepJoining(ctx context.Context) {
	complained := time.Now()
	for pause := firstJoinPause; len(g.config.Join) > 0; pause = min(2*pause, lastJoinPause) {
		wait := pause
		err := g.join()
		g.reached.Store(err == nil)
		switch company := len(g.config.Roster.Alive()); {
		case company >= max(2, g.config.Self.Expect), err == nil && company >= g.config.Self.Expect:
			wait = rejoinPause
		case err != nil && time.Since(complained) > 5*lastJoinPause && ctx.Err() == nil:
			g.config.Logger.Warn("cannot join; is the server up, and has it the same gossip key?", "error", err)
			complained = time.Now().Add(rejoinPause)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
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

// ReachedAll reports whether every address to join has answered, and those that it knew of are in the roster.
func (g *Gossip) ReachedAll() bool {
	return g.reached.Load() && len(listed(g.serf.Members())) == len(g.config.Roster.All())
}

// Changed signals to one reader that the roster may have changed.
func (g *Gossip) Changed() <-chan struct{} { return g.changed }

// Addr is where others reach the port.
func (g *Gossip) Addr() string { return memberOf(g.serf.LocalMember()).SerfAddr }

// Announce tells the others which cluster this server has come to belong to.
func (g *Gossip) Announce(cluster string) {
	self := g.config.Self
	self.Cluster = cluster
	_ = g.serf.SetTags(self.tags()) // It fails only if the news is slow to go out.
}

// Forget takes a server that is down off everybody's roster. It comes back if it is ever started again.
func (g *Gossip) Forget(id string) {
	// To prune it would be final: news of that can arrive after its return, and nothing then says that it has joined.
	_ = g.serf.RemoveFailedNode(id) // As above.
}

// Close stops without leaving, since a restart must not shrink the cluster.
func (g *Gossip) Close() error {
	g.stop()
	err := g.serf.Shutdown()
	g.tasks.Wait()
	return err
}
