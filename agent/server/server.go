// Package server is the agent's part in Raft: the log and its snapshots, the RPC port, and the leader's loop,
// through which every change to the state passes.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/rpc"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// Config describes a server.
type Config struct {
	// ID is its name in Raft, and must stay the same for as long as DataDir does.
	ID string
	// DataDir holds the log and the snapshots. Without one they are kept in memory.
	DataDir string
	// Listener is the RPC port. The server closes it, even if Start fails.
	Listener net.Listener
	// Labels gives the labels that a workflow is shown with.
	Labels func(*structs.Workflow, *structs.Spec) map[string]string
	// Retention, unless zero, replaces the default.
	Retention structs.Retention
	Logger    hclog.Logger

	// newPlanner lets tests stand in for the scheduler.
	newPlanner func() planner
}

// Server is one member of the cluster.
type Server struct {
	config  Config
	log     hclog.Logger
	store   *state.Store
	fsm     *fsm.FSM
	storage *storage
	port    *port
	peers   *raft.NetworkTransport
	raft    *raft.Raft
	nodes   rpc.Nodes
	methods *transport.Mux

	// life ends with Shutdown, or with the fault that stops the server. tasks are what runs until then.
	life     context.Context
	end      context.CancelCauseFunc
	tasks    sync.WaitGroup
	shutdown func() error

	gate gate
	// clock belongs to the leader's loop, of which one runs at a time.
	clock clock
}

var errShuttingDown = structs.Errorf(structs.CodeUnavailable, "the server is shutting down")

// Start opens the server's data, or founds a cluster of one if there is none. Leadership comes a moment later.
func Start(c Config) (*Server, error) {
	if c.newPlanner == nil {
		c.newPlanner = c.newScheduler
	}
	s := &Server{config: c, log: c.Logger, store: state.NewStore(), port: openPort(c.Listener, c.Logger)}
	s.fsm = fsm.New(s.store)
	s.life, s.end = context.WithCancelCause(context.Background())
	s.shutdown = sync.OnceValue(s.close)
	if err := s.startRaft(); err != nil {
		return nil, errors.Join(err, s.Shutdown())
	}
	s.methods = rpc.NewMux(rpc.Config{
		Store: s.store, Journal: s.fsm.Journal(), Leader: s, Nodes: &s.nodes, Labels: c.Labels, Stopping: s.life.Done(),
	})
	s.tasks.Go(s.followLeadership)
	s.tasks.Go(s.watchFSM)
	s.tasks.Go(s.takeSnapshots)
	return s, nil
}

// Methods reaches the server's endpoints.
func (s *Server) Methods() transport.Caller { return s.methods }

// Nodes is where a node's methods are made known to the server.
func (s *Server) Nodes() *rpc.Nodes { return &s.nodes }

// Addr is the address of the RPC port.
func (s *Server) Addr() string { return s.port.Addr().String() }

// Done closes when the server has stopped serving, by Shutdown or by a fault.
func (s *Server) Done() <-chan struct{} { return s.life.Done() }

// Err is the fault that stopped the server, if one did.
func (s *Server) Err() error { return s.fsm.Err() }

// Shutdown answers every waiting caller and closes the server's files and port.
func (s *Server) Shutdown() error { return s.shutdown() }

func (s *Server) close() error {
	s.end(errShuttingDown)
	// Raft may never answer a call that is in flight when it stops, so its callers go first.
	s.tasks.Wait()
	var errs []error
	if s.raft != nil {
		errs = append(errs, s.raft.Shutdown().Error())
	}
	errs = append(errs, s.peers.Close())
	if s.storage != nil {
		errs = append(errs, s.storage.close())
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
		s.end(structs.Errorf(structs.CodeUnavailable, "the server has stopped: %v", s.fsm.Err()))
		go s.Shutdown() //nolint:errcheck // the owner's own call returns the same error
	}
}
