// Package server runs one member of the cluster. It wires together Raft, its storage (raftstore), the other servers
// (membership) and the endpoints (rpc), and runs the leader's loop, through which every change to the state passes.
//
// Start with server.go for the wiring. Then leadership.go shows what a new leader does, and loop.go how a write is committed.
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
	"github.com/weirflow/weir/agent/server/history"
	"github.com/weirflow/weir/agent/server/membership"
	"github.com/weirflow/weir/agent/server/raftstore"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/rpc"
	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

type Config struct {
	// The server closes the Listener of this Config even if Start fails. Advertise defaults to the Listener's address.
	membership.Config
	// NeedsToken refuses users without a token even before the first one is made.
	NeedsToken bool
	// DisconnectAfter and LostAfter are lengths of a node's silence. With zero, nodes are not watched.
	DisconnectAfter, LostAfter time.Duration
	// Labels gives the labels that a workflow is shown with.
	Labels func(*structs.Workflow, *structs.Spec) map[string]string
	// Memory, if set, is the agent's budget for users' requests.
	Memory *memory.Budget
	// Retention, unless zero, replaces the default.
	Retention structs.Retention
	// ScratchDir, if set, takes the history of a server that has no DataDir and that no other server can join.
	ScratchDir string
	// Local is nil except under `weir run`.
	Local *Local

	// wrapPlanner lets tests intercept the scheduler.
	wrapPlanner func(planner) planner
}

// keys returns Keys, or an empty set without TLS.
func (c *Config) keys() *certs.Keys { return cmp.Or(c.Keys, &certs.Keys{}) }

// Server is one member of the cluster.
type Server struct {
	config  Config
	log     hclog.Logger
	store   *state.Store
	fsm     *fsm.FSM
	storage *raftstore.Store
	// history is nil if the whole state is in memory.
	history *history.Folder
	cluster *membership.Cluster
	raft    *raft.Raft
	nodes   rpc.Nodes
	methods *transport.Mux
	metrics *metrics.Server
	// parked counts the blocking queries that are waiting.
	parked atomic.Int64

	router router
	// lastPass has the time of the last committed pass, whichever server made it. It is nil until this server has led or followed.
	lastPass atomic.Pointer[reading]
	// ahead is the sum, in nanoseconds, of the waits that `weir run` has skipped.
	ahead atomic.Int64
	// local and faults belong to the leader's loop, of which one runs at a time. faults are those of the last pass.
	local  scheduler.Local
	faults []scheduler.Fault
	// declinedAt is when this server last handed over to an older one.
	declinedAt atomic.Pointer[time.Time]
	// tokenlessAt is when the cluster was last known to have no tokens.
	tokenlessAt atomic.Pointer[time.Time]

	// ctx is cancelled by Shutdown, or by a fault that stops the server. tasks are the goroutines that run until then.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	tasks    sync.WaitGroup
	shutdown func() error
}

var errShuttingDown = msg.Errorf(msg.CodeUnavailable, "the server is shutting down")

// Start opens the server's data and its ports. It does not wait for a leader.
func Start(c Config) (*Server, error) {
	c.Advertise = cmp.Or(c.Advertise, c.Listener.Addr().String())
	s := &Server{config: c, log: c.Logger, store: state.NewStore()}
	s.fsm = fsm.New(s.store, c.keys().Data)
	s.metrics = metrics.NewServer(s.store, s.vitals)
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.shutdown = sync.OnceValue(s.close)
	if err := s.start(); err != nil {
		return nil, errors.Join(withRemedy(c.DataDir, err), s.Shutdown())
	}
	return s, nil
}

// rpcPeers implements rpc.Peers with the methods of a server and of its cluster.
type rpcPeers struct {
	*Server
	*membership.Cluster
}

func (s *Server) start() error {
	if err := s.startRaft(); err != nil {
		return err
	}
	s.router.self, s.router.leader = s.cluster.ID(), s.raft.LeaderWithID
	s.methods = rpc.NewMux(rpc.Config{
		Store: s.store, Changes: s.fsm.Changes(), Leader: s, Peers: rpcPeers{s, s.cluster}, Backups: s, Nodes: &s.nodes, Parked: &s.parked,
		NeedsToken: s.config.NeedsToken, GossipKey: s.config.keys().Gossip, Labels: s.config.Labels, Stopping: s.ctx.Done(), Memory: s.config.Memory,
	})
	if err := s.cluster.Start(); err != nil {
		return err
	}
	if s.config.Gossip != nil {
		s.tasks.Go(s.saveAppliedPeriodically)
		s.tasks.Go(s.renewTokenlessLease)
	}
	if s.history != nil {
		s.tasks.Go(s.spillHistory)
	}
	s.tasks.Go(s.watchLeader)
	s.tasks.Go(s.followLeadership)
	s.tasks.Go(s.watchFSM)
	s.tasks.Go(s.takeSnapshots)
	s.tasks.Go(s.scrubOnce)
	return nil
}

// checkNode refuses a node that has no key, or belongs to another cluster.
func (s *Server) checkNode(hello transport.Hello) error {
	if hello.Key == "" {
		return errors.New("a node must show its key")
	}
	return transport.CheckLineage(s.store.View().Cluster().Lineage, hello.Cluster)
}

// serveSession answers another agent's calls. It trusts a server to say where a call comes from, but not a node.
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

// Methods calls the server's endpoints from within this process.
func (s *Server) Methods() transport.Caller { return s.methods }

// Nodes holds the connected nodes. A node in this process adds itself there.
func (s *Server) Nodes() *rpc.Nodes { return &s.nodes }

// Addr is where other agents reach the RPC port.
func (s *Server) Addr() string { return s.config.Advertise }

// GossipAddr is where other servers reach the gossip port, if there is one.
func (s *Server) GossipAddr() string { return s.cluster.Locate(s.cluster.ID(), "").SerfAddr }

// Done closes when the server has stopped serving, by Shutdown or by a fault.
func (s *Server) Done() <-chan struct{} { return s.ctx.Done() }

// Err is the fault that stopped the server, if one did.
func (s *Server) Err() error { return withRemedy(s.config.DataDir, s.fsm.Err()) }

// Shutdown answers every waiting caller and closes the server's files and port.
func (s *Server) Shutdown() error { return s.shutdown() }

func (s *Server) close() error {
	s.cancel(errShuttingDown)
	s.tasks.Wait() // They call Raft, which stops with the cluster.
	var errs []error
	// After a failed start, any of the parts below may be missing.
	if s.cluster != nil {
		errs = append(errs, s.cluster.Close())
	} else {
		errs = append(errs, s.config.Listener.Close())
	}
	if s.config.Gossip != nil && s.raft != nil {
		s.storage.SaveApplied(s.fsm.Applied()) // Raft has stopped, so this index is final.
	}
	if s.history != nil {
		errs = append(errs, s.history.Close())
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
	case <-s.ctx.Done():
	case <-s.fsm.Halted():
		s.log.Error("stopping", "error", s.fsm.Err())
		s.cancel(msg.Errorf(msg.CodeUnavailable, "the server has stopped: %v", s.fsm.Err()))
		go s.Shutdown() //nolint:errcheck // the agent's own call returns the same error
	}
}
