// Package membership decides which servers form the cluster, and connects them. It founds a cluster, keeps Raft's
// configuration in step with gossip, and owns the RPC port. It knows nothing of the state or the scheduler.
//
// Start with Cluster. A server calls New and Bootstrap before it starts Raft, Start after that, and Manage while it leads.
package membership

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/gossip"
	"github.com/weirflow/weir/agent/server/quiet"
	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

const (
	raftConnections = 3
	raftTimeout     = 10 * time.Second
	// statusTimeout is how long another server has to answer a question about itself.
	statusTimeout = time.Second
	// warningInterval is the least time between two warnings about the same lasting problem.
	warningInterval = 10 * time.Second
)

// Config describes one server.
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
	// AdmitNode returns an error if a node may not connect.
	AdmitNode func(transport.Hello) error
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
	// removing is held while a server is removed or promoted.
	removing sync.Mutex
	// foundingErr is the latest reason why this server could not found a cluster.
	foundingErr atomic.Pointer[error]
}

// New loads the server's identity and prepares its transport. The port accepts nothing until Start.
func New(ctx context.Context, config Config, stable raft.StableStore, handlers Handlers) (*Cluster, error) {
	identity, err := loadIdentity(stable, config.ID)
	if err != nil {
		return nil, err
	}
	config.ID = identity.id
	c := &Cluster{config: config, handlers: handlers, log: config.Logger, ctx: ctx, identity: identity, checkWanted: make(chan struct{}, 1)}
	c.nextCheck.Store(newQuorumCheck())
	c.port = newPort(c)
	c.pool = transport.NewPool(c.port.dialServer, &transport.Mux{}, c.log)
	network := raft.NewNetworkTransportWithLogger(c.port, raftConnections, raftTimeout, quiet.Raft(ctx, c.log.Named("raft")))
	c.transport = &raftTransport{NetworkTransport: network, locate: c.Locate, accepted: map[raft.ServerID]time.Time{}}
	return c, nil
}

// Transport carries Raft's messages to and from the other servers.
func (c *Cluster) Transport() raft.Transport { return c.transport }

// Start joins the gossip and opens the port. r must have been made with Transport.
func (c *Cluster) Start(r *raft.Raft) error {
	c.raft = r
	if err := c.startGossip(); err != nil {
		return err
	}
	c.tasks.Go(c.runChecks)
	c.port.tasks.Go(c.port.acceptAll)
	return nil
}

// Close closes the ports and every connection. The context given to New must have been cancelled.
func (c *Cluster) Close() (err error) {
	c.tasks.Wait()
	if c.gossip != nil {
		err = c.gossip.Close()
	}
	c.pool.Close()
	return errors.Join(err, c.transport.Close())
}

// ClusterID is empty while the server belongs to no cluster. It waits for a founding that is under way.
func (c *Cluster) ClusterID() string {
	c.identity.deciding.Lock()
	defer c.identity.deciding.Unlock()
	return c.identity.clusterID()
}

// NameOf returns a server's name, which is empty if gossip has not heard of it.
func (c *Cluster) NameOf(id raft.ServerID) string { return c.roster.Find(string(id)).Name }

// Caller returns a way to call a server's methods.
func (c *Cluster) Caller(id raft.ServerID, recorded raft.ServerAddress) transport.Caller {
	return c.pool.To(c.Locate(id, recorded))
}

// CountVoters returns how many voters there are, and how many of them have recently accepted this server as their leader.
func (c *Cluster) CountVoters() (voters, healthy int) {
	return c.transport.countAccepted(time.Now().Add(-healthyContact), c.ID(), c.Servers())
}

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

// Locate returns a server's RPC address. It prefers the one in gossip to the one that Raft has recorded,
// so that a cluster forms again even if every address has changed.
func (c *Cluster) Locate(id raft.ServerID, recorded raft.ServerAddress) string {
	if id == c.ID() {
		return c.config.Advertise
	}
	return cmp.Or(c.roster.Find(string(id)).RPCAddr, string(recorded))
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

// GossipAddr is where other servers reach the gossip port, if there is one.
func (c *Cluster) GossipAddr() string {
	if c.gossip == nil {
		return ""
	}
	return c.gossip.Addr()
}
