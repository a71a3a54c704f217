// Package membership decides which servers form the cluster, and connects them. It founds a cluster, keeps Raft's
// configuration in step with gossip, and owns the RPC port. It knows nothing of the state or the scheduler.
//
// Start with Cluster. A server calls New, StartRaft and Start in that order, Manage while it leads, and Close at the end.
package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/gossip"
	"github.com/weirflow/weir/agent/server/quiet"
	"github.com/weirflow/weir/agent/server/raftstore"
	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

const (
	raftConnections = 3
	// raftTimeout is how long a call of Raft's may make no progress.
	raftTimeout = 10 * time.Second
	// statusTimeout is how long another server has to answer a question about itself.
	statusTimeout = time.Second
	// warningInterval is the least time between two warnings about the same lasting problem.
	warningInterval = 10 * time.Second
)

type Config struct {
	// ID is the server's name in Raft. If it is empty, one is generated and kept with the log. Name and Version are for people.
	ID, Name, Version string
	// DataDir holds the server's files. If it is empty, everything is kept in memory.
	DataDir string
	// Listener is the RPC port, and Advertise is where other agents reach it.
	Listener  net.Listener
	Advertise string
	// Gossip is nil for a server that is a whole cluster by itself.
	Gossip *GossipConfig
	// Keys secure RPC, gossip and the stored data. Without them only this user and root may connect, unless Insecure is set.
	Keys     *certs.Keys
	Insecure bool
	Logger   hclog.Logger
}

// Handlers are what a Cluster needs from the rest of the server.
type Handlers struct {
	// Status returns what this server would answer if another asked for its status.
	Status func() *msg.ServerStatus
	// CheckNode returns an error if a node may not connect.
	CheckNode func(transport.Hello) error
	// Serve handles a connection that carries calls, and returns when the connection ends.
	Serve func(net.Conn, transport.Hello)
}

// Cluster is one server's view of its cluster, and its connections to the other servers.
type Cluster struct {
	config   Config
	handlers Handlers
	log      hclog.Logger
	// ctx is cancelled when the server stops, and tasks are the goroutines that run until then.
	ctx   context.Context
	tasks sync.WaitGroup

	identity  *identity
	port      *port
	transport *raftTransport
	pool      *transport.Pool
	raft      *raft.Raft
	gossip    *gossip.Gossip
	roster    gossip.Roster

	// nextCheck is the check of the quorum that has yet to begin. checkWanted signals that a read waits for it.
	nextCheck   atomic.Pointer[quorumCheck]
	checkWanted chan struct{}
	// removing is held while a server is removed or promoted, so that a promotion cannot undo a removal.
	removing sync.Mutex
	// foundingErr is the latest reason why this server could not found a cluster.
	foundingErr atomic.Pointer[error]
	// deadLeader is set while this server tries to replace its leader without waiting for Raft's timeouts.
	deadLeader atomic.Pointer[deadLeader]

	startedAt time.Time
	// ownMu guards own, this server's progress as a follower.
	ownMu sync.Mutex
	own   progress
}

// New loads the server's identity and prepares its transport. The port accepts nothing until Start.
func New(ctx context.Context, config Config, storage *raftstore.Store, handlers Handlers) (*Cluster, error) {
	identity, err := loadIdentity(storage.Stable, config.ID)
	if err != nil {
		return nil, err
	}
	config.ID = identity.id
	c := &Cluster{config: config, handlers: handlers, log: config.Logger, ctx: ctx, identity: identity, checkWanted: make(chan struct{}, 1), startedAt: time.Now()}
	c.nextCheck.Store(newQuorumCheck())
	c.port = newPort(c)
	c.pool = transport.NewPool(c.port.dialServer, &transport.Mux{}, c.log)
	c.useTransport(c.port, storage.Lazy)
	return c, nil
}

func (c *Cluster) useTransport(streams raft.StreamLayer, log *raftstore.LazyLog) {
	c.transport = &raftTransport{
		NetworkTransport: raft.NewNetworkTransportWithLogger(streams, raftConnections, raftTimeout, quiet.Raft(c.ctx, c.log.Named("raft"))),
		locate:           c.Locate, hangUp: c.port.hangUp, log: log, calls: make(chan raft.RPC), followers: map[raft.ServerID]follower{},
	}
}

// StartRaft starts Raft on the cluster's transport. It first founds a cluster of one, if that is what a new server is to be.
// Close stops Raft, also after an error.
func (c *Cluster) StartRaft(config *raft.Config, machine raft.FSM, storage *raftstore.Store) (*raft.Raft, error) {
	config.LocalID = c.ID()
	err := c.bootstrap(config, storage)
	if err != nil {
		return nil, err
	}
	if c.raft, err = raft.NewRaft(config, machine, storage.Lazy, storage.Stable, storage.Snapshots, c.transport); err != nil {
		return nil, fmt.Errorf("starting Raft: %w", err)
	}
	return c.raft, c.checkSolo()
}

// checkSolo refuses to run a server without gossip on a log that lists other servers.
func (c *Cluster) checkSolo() error {
	switch _, isMember := c.raftEntry(c.ID()); {
	case c.config.Gossip != nil:
		return nil
	case !isMember:
		return fmt.Errorf("the Raft log in %s belongs to another server than %s", c.config.DataDir, c.ID())
	case len(c.Servers()) > 1:
		return fmt.Errorf("the Raft log in %s is of a cluster with %d other servers: start it with -server", c.config.DataDir, len(c.Servers())-1)
	}
	return nil
}

// Start joins the gossip and opens the port. From then on the Handlers may be called.
func (c *Cluster) Start() error {
	if err := c.startGossip(); err != nil {
		return err
	}
	c.tasks.Go(c.runChecks)
	c.tasks.Go(c.relayCalls)
	c.tasks.Go(c.watchForDeadLeader)
	c.port.tasks.Go(c.port.acceptAll)
	return nil
}

// Close closes the ports and every connection, and stops Raft. The context given to New must have been cancelled.
// Raft may never answer a call that is in flight when it stops, so its other callers must have returned.
func (c *Cluster) Close() (err error) {
	c.tasks.Wait()
	if c.gossip != nil {
		err = c.gossip.Close()
	}
	c.pool.Close()
	// The port closes first, or Raft would wait for its dials and for peers that do not answer.
	err = errors.Join(err, c.transport.Close())
	if c.raft != nil {
		err = errors.Join(err, c.raft.Shutdown().Error())
	}
	return err
}

// ClusterID is empty while the server belongs to no cluster. It waits for a founding that is under way.
func (c *Cluster) ClusterID() string {
	c.identity.deciding.Lock()
	defer c.identity.deciding.Unlock()
	return c.identity.clusterID()
}

// Caller returns a way to call a server's methods.
func (c *Cluster) Caller(id raft.ServerID, recorded raft.ServerAddress) transport.Caller {
	return c.pool.To(c.Locate(id, recorded).RPCAddr)
}

// CountVoters returns how many voters there are, and how many of them have recently accepted this server as their leader and keep up with it.
func (c *Cluster) CountVoters() (voters, healthy int) {
	return c.transport.countVoters(c.ID(), c.Servers(), func(f follower) bool { return time.Since(f.acceptedAt) < healthyContact && !f.isBehind() })
}

// ID is this server's name in Raft.
func (c *Cluster) ID() raft.ServerID { return raft.ServerID(c.config.ID) }

// Servers lists the members of Raft's latest configuration.
func (c *Cluster) Servers() []raft.Server { return c.raft.GetConfiguration().Configuration().Servers }

func (c *Cluster) raftEntry(id raft.ServerID) (raft.Server, bool) {
	members := c.Servers()
	if at := slices.IndexFunc(members, func(m raft.Server) bool { return m.ID == id }); at >= 0 {
		return members[at], true
	}
	return raft.Server{}, false
}

// Locate returns what gossip says of a server. RPCAddr is always set, to the address that Raft has recorded if gossip has none.
// Gossip's comes first so that a cluster forms again even if every address has changed.
func (c *Cluster) Locate(id raft.ServerID, recorded raft.ServerAddress) gossip.Member {
	m := c.roster.Find(string(id))
	m.RPCAddr = cmp.Or(m.RPCAddr, string(recorded))
	if id == c.ID() {
		m.RPCAddr = c.config.Advertise
	}
	return m
}

// PublishAddress corrects the leader's own entry in the configuration after a restart on another port.
func (c *Cluster) PublishAddress() error {
	address := raft.ServerAddress(c.config.Advertise)
	// Either the entry is right, or another server's entry still has this address, and Manage must correct that one first.
	if slices.ContainsFunc(c.Servers(), func(m raft.Server) bool { return m.Address == address }) {
		return nil
	}
	return c.raft.AddVoter(c.ID(), address, 0, 0).Error()
}
