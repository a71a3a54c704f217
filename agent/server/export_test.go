package server

import (
	"errors"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/server/membership"
	"github.com/weirflow/weir/agent/server/raftstore"
	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (s *Server) Raft() *raft.Raft  { return s.raft }
func (s *Server) View() *state.View { return s.store.View() }

func (s *Server) FirstEntry() (uint64, error) { return s.storage.Logs.FirstIndex() }

// Compact takes a snapshot, and drops the entries that would trail it.
func (s *Server) Compact() error {
	if err := s.raft.Snapshot().Error(); err != nil {
		return err
	}
	snapshots, err := s.storage.Snapshots.List()
	if err != nil {
		return err
	}
	return s.storage.Logs.DeleteRange(1, snapshots[0].Index)
}

// SetTerm writes the term of a stopped server.
func SetTerm(dir string, term uint64) error {
	s, err := raftstore.Open(dir, hclog.NewNullLogger())
	if err != nil {
		return err
	}
	return errors.Join(s.Stable.SetUint64([]byte("CurrentTerm"), term), s.Close())
}

// ForgetScrub leaves the server as if it had crashed just before the end of its scrub.
func (s *Server) ForgetScrub() error { return s.storage.Stable.Set([]byte("Scrubbed"), nil) }

// PassHook runs around each pass of the real scheduler.
type PassHook func(writes []msg.Write, now structs.Time, pass func() scheduler.Result) scheduler.Result

type hookedPlanner struct {
	planner
	hook PassHook
}

func (p hookedPlanner) Pass(view *state.View, writes []msg.Write, clock scheduler.Clock, seed uint64) scheduler.Result {
	return p.hook(writes, clock.Now, func() scheduler.Result { return p.planner.Pass(view, writes, clock, seed) })
}

// WithHook calls newHook for each scheduler that the server makes.
func (c Config) WithHook(newHook func() PassHook) Config {
	c.wrapPlanner = func(p planner) planner { return hookedPlanner{p, newHook()} }
	return c
}

func (s *Server) Membership() *membership.Cluster { return s.cluster }

func (s *Server) StepsInMemory() (n int) {
	for _, count := range s.store.Census().Phases {
		n += count
	}
	return n
}
