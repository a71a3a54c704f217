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
	peerConnections = 3
	peerTimeout     = 10 * time.Second
)

// Config describes one server.
type Config struct {
	// ID is the server's name in Raft. If it is empty, one is generated and kept in Stable.
	ID, Name, Version string
	// DataDir, if set, keeps the addresses of the other servers for the next start.
	DataDir string
	Stable  raft.StableStore
	// Listener is the RPC port, and Advertise is where other agents reach it.
	Listener  net.Listener
	Advertise string
	// Gossip is nil for a server that is a whole cluster by itself.
	Gossip *GossipConfig
	// Keys is nil without TLS. Only this user and root may then connect, unless Insecure is set.
	Keys     *certs.Keys
	Insecure bool
	Logger   hclog.Logger

	// Status returns what this server would answer if another asked for its status.
	Status func() *msg.ServerStatus
	// AdmitNode returns an error if a node may not connect.
	AdmitNode func(transport.Hello) error
	// Serve handles a connection that carries calls, and returns when the connection ends.
	Serve func(net.Conn, transport.Hello)
}

// Cluster is one server's view of its cluster, and its connections to the other servers.
type Cluster struct {
	config Config
	log    hclog.Logger
	// life is cancelled when the server stops, and tasks are the goroutines that run until then.
	life  context.Context
	tasks sync.WaitGroup

	identity *identity
	port     *port
	peers    *peers
	pool     *transport.Pool
	raft     *raft.Raft
	gossip   *gossip.Gossip
	roster   gossip.Roster

	// dropping is held while a server is removed or promoted.
	dropping sync.Mutex
	// obstacle is the latest reason why this server could not found a cluster.
	obstacle atomic.Pointer[error]
}

// New loads the server's identity and prepares its transport. The port accepts nothing until Start.
func New(ctx context.Context, config Config) (*Cluster, error) {
	identity, err := loadIdentity(config.Stable, config.ID)
	if err != nil {
		return nil, err
	}
	config.ID = identity.id
	s := &Cluster{config: config, log: config.Logger, life: ctx, identity: identity}
	s.port = newPort(&s.config, identity, &s.roster)
	s.pool = transport.NewPool(s.port.dialServer, &transport.Mux{}, s.log)
	network := raft.NewNetworkTransportWithLogger(s.port, peerConnections, peerTimeout, quiet.Raft(ctx, s.log.Named("raft")))
	s.peers = &peers{NetworkTransport: network, locate: s.Locate, accepted: map[raft.ServerID]time.Time{}}
	return s, nil
}

// Transport carries Raft's messages to and from the other servers.
func (s *Cluster) Transport() raft.Transport { return s.peers }

// Start joins the gossip and opens the port. r must have been made with Transport.
func (s *Cluster) Start(r *raft.Raft) error {
	s.raft = r
	if err := s.startGossip(); err != nil {
		return err
	}
	s.port.start()
	return nil
}

// Close closes the ports and every connection. The context given to New must have been cancelled.
func (s *Cluster) Close() (err error) {
	s.tasks.Wait()
	if s.gossip != nil {
		err = s.gossip.Close()
	}
	s.pool.Close()
	return errors.Join(err, s.peers.Close())
}

// ClusterID is empty while the server belongs to no cluster. It waits for a founding that is under way.
func (s *Cluster) ClusterID() string { return s.identity.clusterID() }

// NameOf returns the name that a server gossips.
func (s *Cluster) NameOf(id raft.ServerID) string { return s.roster.Find(string(id)).Name }

// Caller returns a way to call a server's methods.
func (s *Cluster) Caller(id raft.ServerID, recorded raft.ServerAddress) transport.Caller {
	return s.pool.To(s.Locate(id, recorded))
}

// CountVoters returns how many voters there are, and how many of them have recently accepted this server as their leader.
func (s *Cluster) CountVoters() (voters, healthy int) {
	return s.peers.countAccepted(time.Now().Add(-healthyContact), s.ID(), s.Servers())
}

func (s *Cluster) ID() raft.ServerID { return raft.ServerID(s.config.ID) }

func (s *Cluster) Servers() []raft.Server { return s.raft.GetConfiguration().Configuration().Servers }

func (s *Cluster) entryOf(id raft.ServerID) (raft.Server, bool) {
	members := s.Servers()
	if at := slices.IndexFunc(members, func(m raft.Server) bool { return m.ID == id }); at >= 0 {
		return members[at], true
	}
	return raft.Server{}, false
}

// Locate prefers what a server gossips to what Raft has recorded, so a cluster forms again even if every address has changed.
func (s *Cluster) Locate(id raft.ServerID, recorded raft.ServerAddress) string {
	if id == s.ID() {
		return s.config.Advertise
	}
	return cmp.Or(s.roster.Find(string(id)).RPCAddr, string(recorded))
}

// PublishAddress corrects the leader's own entry in the configuration after a restart on another port.
func (s *Cluster) PublishAddress() error {
	address := raft.ServerAddress(s.config.Advertise)
	// If another's entry still has the address, that is corrected first, as gossip brings news of it.
	if slices.ContainsFunc(s.Servers(), func(m raft.Server) bool { return m.Address == address }) {
		return nil
	}
	return s.raft.AddVoter(s.ID(), address, 0, 0).Error()
}

// StillLeads reports whether a quorum accepts this server as its leader after the call. VerifyLeader alone would count
// the answer to an earlier heartbeat, which may have lain unread through a pause in which another leader was elected.
func (s *Cluster) StillLeads() bool {
	for asked := time.Now(); ; {
		if voters, accepted := s.peers.countAccepted(asked, s.ID(), s.Servers()); 2*accepted > voters {
			return true
		}
		if s.life.Err() != nil || s.raft.VerifyLeader().Error() != nil {
			return false
		}
	}
}

// GossipAddr is where other servers reach the gossip port, if there is one.
func (s *Cluster) GossipAddr() string {
	if s.gossip == nil {
		return ""
	}
	return s.gossip.Addr()
}
