package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/rpc"
	"github.com/weirflow/weir/structs/msg"
)

var errNoLeader = msg.Errorf(msg.CodeUnavailable, "no leader is serving")
var errLeaderChanged = errors.New("the leader has changed")

// leaderRoute is the current leader, with a context that is cancelled when the leader changes.
type leaderRoute struct {
	// id is empty if no leader is known.
	id      raft.ServerID
	address raft.ServerAddress
	// leadership is set only if the leader is this server.
	leadership *leadership

	ctx    context.Context
	cancel context.CancelCauseFunc
}

// serves reports whether this server leads and is ready for calls.
func (r leaderRoute) serves() bool { return r.leadership != nil && r.leadership.ctx.Err() == nil }

// router tracks where calls for the leader go.
type router struct {
	self   raft.ServerID
	leader func() (raft.ServerAddress, raft.ServerID)

	mu sync.Mutex
	// leadership is this server's latest, which may have ended.
	leadership *leadership
	route      leaderRoute
}

func (r *router) setLeadership(l *leadership) {
	r.mu.Lock()
	r.leadership = l
	r.mu.Unlock()
	r.current()
}

// current asks Raft who leads, and replaces the route if that has changed. The first caller to see a change cancels
// the old route, so a late notice of the change cannot cut off a call that already uses the new one.
func (r *router) current() leaderRoute {
	r.mu.Lock()
	defer r.mu.Unlock()
	var next leaderRoute
	next.address, next.id = r.leader()
	if next.id == r.self {
		next.leadership = r.leadership
	}
	if old := r.route; old.ctx != nil {
		if next.id == old.id && next.address == old.address && next.leadership == old.leadership {
			return old
		}
		old.cancel(errLeaderChanged)
	}
	next.ctx, next.cancel = context.WithCancelCause(context.Background())
	r.route = next
	return next
}

// close cancels the calls that are under way.
func (r *router) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.route.ctx != nil {
		r.route.cancel(errShuttingDown)
		r.route = leaderRoute{}
	}
}

// watchLeader updates the route whenever Raft's leader changes, which wakes the calls that wait for one.
func (s *Server) watchLeader() {
	changes := make(chan raft.Observation, 1)
	observer := raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, isLeader := o.Data.(raft.LeaderObservation)
		return isLeader
	})
	s.raft.RegisterObserver(observer)
	defer s.raft.DeregisterObserver(observer)
	defer s.router.close()
	for known := raft.ServerID(""); s.ctx.Err() == nil; {
		if route := s.router.current(); route.id != known {
			known = route.id
			s.reportLeader(route)
		}
		select {
		case <-changes:
		case <-s.ctx.Done():
		}
	}
}

// reportLeader counts and logs a change of leader. A server without gossip is always its own leader, and logs nothing.
func (s *Server) reportLeader(route leaderRoute) {
	if route.id != "" {
		s.metrics.LeaderChanges.Inc()
	}
	if s.config.Gossip == nil {
		return
	}
	if route.id == "" {
		s.log.Info("no leader is known")
		return
	}
	leader := s.cluster.Locate(route.id, route.address)
	s.log.Info("the cluster has a leader", "name", leader.Name, "address", leader.RPCAddr)
}

// Route implements rpc.Leader.
func (s *Server) Route() rpc.Route {
	leader := s.router.current()
	route := rpc.Route{Serving: leader.serves(), Ctx: leader.ctx}
	if leader.id != "" && leader.id != s.cluster.ID() {
		route.Leader = s.cluster.Caller(leader.id, leader.address)
	}
	if !route.Serving && route.Leader == nil {
		if err := s.storage.WriteError(); err != nil {
			route.Err = fmt.Errorf("this server cannot write its log: %w", err)
		}
	}
	return route
}

// AwaitLeader returns once this server leads and serves, or knows that another leads.
func (s *Server) AwaitLeader(ctx context.Context) error {
	for {
		route := s.Route()
		if route.Serving || route.Leader != nil {
			return nil
		}
		select {
		case <-route.Ctx.Done():
		case <-ctx.Done():
			return ctx.Err()
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		}
	}
}

// Health returns nil if a leader is known and this server keeps up with it, and else the reason.
func (s *Server) Health() error {
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	switch route := s.Route(); {
	case route.Serving || route.Leader != nil:
		_, behind := s.cluster.Lag()
		return behind
	case route.Err != nil:
		return msg.Errorf(msg.CodeUnavailable, "%v, and %v", errNoLeader, route.Err)
	}
	return cmp.Or(s.cluster.JoinError(), error(errNoLeader))
}

// Contact implements rpc.Leader.
func (s *Server) Contact() rpc.Contact {
	var contact rpc.Contact
	if address, id := s.raft.LeaderWithID(); id != "" {
		contact.Address = s.cluster.Locate(id, address).RPCAddr
	}
	if last := s.raft.LastContact(); s.raft.State() != raft.Leader && !last.IsZero() {
		contact.Age = time.Since(last)
	}
	return contact
}
