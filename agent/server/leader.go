package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/rpc"
	"github.com/weirflow/weir/structs"
)

var (
	errNoLeader      = structs.Errorf(structs.CodeUnavailable, "no leader is serving")
	errLeaderChanged = errors.New("the leader has changed")
)

// gate holds the latest term, and tells when calls for the leader may have to go another way.
type gate struct {
	mu    sync.Mutex
	term  *term
	epoch context.Context
	end   context.CancelCauseFunc
}

func (g *gate) open(t *term) {
	g.mu.Lock()
	g.term = t
	g.mu.Unlock()
	g.turn()
}

// turn ends the epoch.
func (g *gate) turn() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.epoch != nil {
		g.end(errLeaderChanged)
		g.epoch = nil
	}
}

// current returns the term being served, if any, and a context that ends when a term begins or another server comes to lead.
func (g *gate) current() (*term, context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.epoch == nil {
		g.epoch, g.end = context.WithCancelCause(context.Background())
	}
	if g.term == nil || g.term.life.Err() != nil {
		return nil, g.epoch
	}
	return g.term, g.epoch
}

// watchLeader turns the gate whenever Raft has another leader, or none.
func (s *Server) watchLeader() {
	changes := make(chan raft.Observation, 1)
	observer := raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, isLeader := o.Data.(raft.LeaderObservation)
		return isLeader
	})
	s.raft.RegisterObserver(observer)
	defer s.raft.DeregisterObserver(observer)
	defer s.gate.turn()
	for known := raft.ServerID(""); s.life.Err() == nil; {
		s.gate.turn()
		if _, id := s.raft.LeaderWithID(); id != known {
			if known = id; id != "" {
				s.metrics.LeaderChanges.Inc()
			}
			if s.config.Gossip != nil && id == "" {
				s.log.Info("no leader is known")
			} else if s.config.Gossip != nil {
				s.log.Info("the cluster has a leader", "name", s.roster.Find(string(id)).Name, "address", s.Contact().Address)
			}
		}
		select {
		case <-changes:
		case <-s.life.Done():
		}
	}
}

// Route implements rpc.Leader.
func (s *Server) Route() rpc.Route {
	t, epoch := s.gate.current()
	route := rpc.Route{Serving: t != nil, Life: epoch}
	if address, id := s.raft.LeaderWithID(); id != "" && id != s.id() {
		route.Serving, route.Leader = false, s.pool.To(s.locate(id, address))
	}
	if !route.Serving && route.Leader == nil {
		if err := s.storage.trouble(); err != nil {
			route.Trouble = fmt.Errorf("this server cannot write its log: %w", err)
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
		case <-route.Life.Done():
		case <-ctx.Done():
			return ctx.Err()
		case <-s.life.Done():
			return context.Cause(s.life)
		}
	}
}

// Health returns nil if a leader is known, and else the reason.
func (s *Server) Health() error {
	if err := context.Cause(s.life); err != nil {
		return err
	}
	switch route := s.Route(); {
	case route.Serving || route.Leader != nil:
		return nil
	case route.Trouble != nil:
		return structs.Errorf(structs.CodeUnavailable, "%v, and %v", errNoLeader, route.Trouble)
	}
	if obstacle := s.obstacle.Load(); obstacle != nil && s.identity.knownCluster() == "" {
		return *obstacle
	}
	if len(s.members()) == 0 && s.identity.knownCluster() != "" {
		return errors.New("a cluster has claimed this server but sent it nothing yet; if that cluster is gone, empty the data folder")
	}
	return errNoLeader
}

func (s *Server) serving() (*term, error) {
	if t, _ := s.gate.current(); t != nil {
		return t, nil
	}
	return nil, errNotLeading
}

// Write implements rpc.Leader.
func (s *Server) Write(ctx context.Context, writes ...structs.Write) ([]structs.Outcome, error) {
	t, err := s.serving()
	if err != nil || len(writes) == 0 {
		return nil, err
	}
	began := time.Now()
	outcomes, err := t.write(ctx, writes...)
	if err == nil {
		s.metrics.Write.Observe(time.Since(began).Seconds())
	}
	return outcomes, err
}

// Confirm implements rpc.Leader.
func (s *Server) Confirm(ctx context.Context) (<-chan struct{}, error) {
	t, err := s.serving()
	if err != nil {
		return nil, err
	}
	return t.life.Done(), t.confirm(ctx)
}

// Heard implements rpc.Leader.
func (s *Server) Heard(node structs.NodeID) {
	if t, err := s.serving(); err == nil {
		t.silences.heard(node)
	}
}

// Contact implements rpc.Leader.
func (s *Server) Contact() rpc.Contact {
	var contact rpc.Contact
	if address, id := s.raft.LeaderWithID(); id != "" {
		contact.Address = s.locate(id, address)
	}
	if last := s.raft.LastContact(); s.raft.State() != raft.Leader && !last.IsZero() {
		contact.Age = time.Since(last)
	}
	return contact
}
