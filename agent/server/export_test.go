package server

import (
	"net"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

func (s *Server) Raft() *raft.Raft  { return s.raft }
func (s *Server) View() *state.View { return s.store.View() }

func (s *Server) FirstEntry() (uint64, error) { return s.storage.logs.FirstIndex() }

// PassHook runs around each pass of the real scheduler.
type PassHook func(writes []structs.Write, now structs.Time, pass func() scheduler.Result) scheduler.Result

type hookedPlanner struct {
	planner
	hook PassHook
}

func (p hookedPlanner) Pass(view *state.View, writes []structs.Write, now structs.Time, seed uint64) scheduler.Result {
	return p.hook(writes, now, func() scheduler.Result { return p.planner.Pass(view, writes, now, seed) })
}

// WithHook calls newHook for each scheduler that the server makes.
func (c Config) WithHook(newHook func() PassHook) Config {
	c.newPlanner = func() planner { return hookedPlanner{c.newScheduler(), newHook()} }
	return c
}

// StartPeer runs a replica that waits to be added to a cluster.
func StartPeer(t *testing.T, id raft.ServerID, listener net.Listener) *state.Store {
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = id, hclog.NewNullLogger()
	store, logs := state.NewStore(), raft.NewInmemStore()
	peers := raft.NewNetworkTransportWithLogger(openPort(listener, config.Logger), peerConnections, peerTimeout, config.Logger)
	peer, err := raft.NewRaft(config, fsm.New(store), logs, logs, raft.NewInmemSnapshotStore(), peers)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = peer.Shutdown().Error() })
	return store
}
