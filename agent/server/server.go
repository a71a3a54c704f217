// Package server is the agent's part in Raft: the log and its snapshots, the RPC port, the list of members,
// and the leader's loop, through which every change to the state passes.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/metrics"
	"github.com/weirflow/weir/agent/server/membership"
	"github.com/weirflow/weir/agent/server/raftstore"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/rpc"
	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Config describes a server.
type Config struct {
	// ID is its name in Raft. If it is empty, one is minted and kept with the log. Name and Version are for people.
	ID, Name, Version string
	// DataDir holds the log and the snapshots. Without one they are kept in memory.
	DataDir string
	// Listener is the RPC port. The server closes it, even if Start fails. Advertise, if set, is where others reach it.
	Listener  net.Listener
	Advertise string
	// Gossip is nil for a server that is a whole cluster by itself.
	Gossip *membership.GossipConfig
	// Keys, if set, secure RPC, gossip and the stored data. NeedsToken refuses users without a token even before the first is made.
	Keys       *certs.Keys
	NeedsToken bool
	// Insecure lets a server without Keys talk to agents of any user, and of other machines.
	Insecure bool
	// DisconnectAfter and LostAfter are lengths of a node's silence. With zero, nodes are not watched.
	DisconnectAfter, LostAfter time.Duration
	// Labels gives the labels that a workflow is shown with.
	Labels func(*structs.Workflow, *structs.Spec) map[string]string
	// Retention, unless zero, replaces the default.
	Retention structs.Retention
	Logger    hclog.Logger
	// Local is nil on a real server.
	Local *Local

	// newPlanner lets tests stand in for the scheduler.
	newPlanner func() planner
	// local is shared by the loop and its schedulers.
	local *scheduler.Local
}

// keys are empty without TLS.
func (c *Config) keys() *certs.Keys { return cmp.Or(c.Keys, &certs.Keys{}) }

// Server is one member of the cluster.
type Server struct {
	config  Config
	log     hclog.Logger
	store   *state.Store
	fsm     *fsm.FSM
	storage *raftstore.Store
	cluster *membership.Cluster
	raft    *raft.Raft
	nodes   rpc.Nodes
	methods *transport.Mux
	metrics *metrics.Server
	parked  atomic.Int64

	// declinedAt is when it last handed over to an older server.
	declinedAt atomic.Pointer[time.Time]

	// tokenlessAt is when the cluster was last known to have no tokens.
	tokenlessAt atomic.Pointer[time.Time]

	// life ends with Shutdown, or with the fault that stops the server. tasks are what runs until then.
	life     context.Context
	end      context.CancelCauseFunc
	tasks    sync.WaitGroup
	shutdown func() error

	gate gate
	// clock belongs to the leader's loop, of which one runs at a time.
	clock clock
}

var errShuttingDown = msg.Errorf(msg.CodeUnavailable, "the server is shutting down")

// Start opens the server's data and its ports. A leader comes later.
func Start(c Config) (*Server, error) {
	if c.Local != nil {
		c.local = &scheduler.Local{}
	}
	if c.newPlanner == nil {
		c.newPlanner = c.newScheduler
	}
	c.Advertise = cmp.Or(c.Advertise, c.Listener.Addr().String())
	s := &Server{config: c, log: c.Logger, store: state.NewStore()}
	s.fsm, s.metrics = fsm.New(s.store, c.keys().Data), metrics.NewServer(s.store, s.vitals)
	s.life, s.end = context.WithCancelCause(context.Background())
	s.shutdown = sync.OnceValue(s.close)
	if err := s.start(); err != nil {
		return nil, errors.Join(withRemedy(c.DataDir, err), s.Shutdown())
	}
	return s, nil
}

// rpcPeers implements rpc.Peers.
type rpcPeers struct {
	*Server
	*membership.Cluster
}

func (s *Server) start() error {
	if err := s.startRaft(); err != nil {
		return err
	}
	s.gate.self, s.gate.leader = s.cluster.ID(), s.raft.LeaderWithID
	s.methods = rpc.NewMux(rpc.Config{
		Store: s.store, History: s.fsm.History(), Leader: s, Peers: rpcPeers{s, s.cluster}, Backups: s, Nodes: &s.nodes, Parked: &s.parked,
		NeedsToken: s.config.NeedsToken, GossipKey: s.config.keys().Gossip, Labels: s.config.Labels, Stopping: s.life.Done(),
	})
	if err := s.cluster.Start(s.raft); err != nil {
		return err
	}
	if s.config.Gossip != nil {
		s.tasks.Go(s.followProgress)
		s.tasks.Go(s.keepTokenlessLease)
	}
	s.tasks.Go(s.watchLeader)
	s.tasks.Go(s.followLeadership)
	s.tasks.Go(s.watchFSM)
	s.tasks.Go(s.takeSnapshots)
	s.tasks.Go(s.scrubOnce)
	return nil
}

func (s *Server) admitNode(hello transport.Hello) error {
	if hello.Key == "" {
		return errors.New("a node must show its key")
	}
	return transport.CheckLineage(s.store.View().Cluster().Lineage, hello.Cluster)
}

// serveSession answers another agent's calls. A server's word on where a call comes from is taken, and a node's is not.
func (s *Server) serveSession(conn net.Conn, hello transport.Hello) {
	session := transport.Accepted(conn)
	if hello.Protocol == transport.ProtocolServer {
		session.Serve(s.methods, func(origin transport.Origin) transport.Origin { return origin }, s.log)
		return
	}
	node := structs.NodeID(transport.IDOf(hello.Key))
	defer s.nodes.Connect(node, session)()
	session.Serve(s.methods, func(origin transport.Origin) transport.Origin {
		origin.Node, origin.Forwarded = node, false
		return origin
	}, s.log)
}

// Methods reaches the server's endpoints.
func (s *Server) Methods() transport.Caller { return s.methods }

// Nodes is where a node's methods are made known to the server.
func (s *Server) Nodes() *rpc.Nodes { return &s.nodes }

// Addr is where other agents reach the RPC port.
func (s *Server) Addr() string { return s.config.Advertise }

// GossipAddr is where other servers reach the gossip port, if there is one.
func (s *Server) GossipAddr() string { return s.cluster.GossipAddr() }

// Done closes when the server has stopped serving, by Shutdown or by a fault.
func (s *Server) Done() <-chan struct{} { return s.life.Done() }

// Err is the fault that stopped the server, if one did.
func (s *Server) Err() error { return withRemedy(s.config.DataDir, s.fsm.Err()) }

// Shutdown answers every waiting caller and closes the server's files and port.
func (s *Server) Shutdown() error { return s.shutdown() }

func (s *Server) close() error {
	s.end(errShuttingDown)
	// Raft may never answer a call that is in flight when it stops, so its callers go first.
	s.tasks.Wait()
	var errs []error
	// The port comes before Raft, which would wait for its dials and for peers that do not answer.
	if s.cluster != nil {
		errs = append(errs, s.cluster.Close())
	} else {
		errs = append(errs, s.config.Listener.Close())
	}
	if s.raft != nil {
		errs = append(errs, s.raft.Shutdown().Error())
	}
	if s.config.Gossip != nil && s.raft != nil {
		s.storage.SaveApplied(s.fsm.Applied()) // Only now is nothing more applied.
	}
	if s.storage != nil {
		errs = append(errs, s.storage.Close())
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("closing the server: %w", err)
	}
	return nil
}

// watchFSM stops the server if the FSM halts.
func (s *Server) watchFSM() {
	select {
	case <-s.life.Done():
	case <-s.fsm.Halted():
		s.log.Error("stopping", "error", s.fsm.Err())
		s.end(msg.Errorf(msg.CodeUnavailable, "the server has stopped: %v", s.fsm.Err()))
		go s.Shutdown() //nolint:errcheck // the owner's own call returns the same error
	}
}
