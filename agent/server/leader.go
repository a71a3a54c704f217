package server

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/rpc"
	"github.com/weirflow/weir/structs"
)

// electionHold is how long a call waits for this server to lead before it is refused.
const electionHold = 5 * time.Second

var errNoLeader = structs.Errorf(structs.CodeUnavailable, "no leader is serving")

// gate holds the latest term, and wakes those who wait for the next.
type gate struct {
	mu     sync.Mutex
	term   *term
	opened chan struct{}
}

func (g *gate) open(t *term) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened != nil {
		close(g.opened)
	}
	g.term, g.opened = t, nil
}

// current returns the term being served, or else a channel that closes when the next begins.
func (g *gate) current() (*term, <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.term != nil && g.term.life.Err() == nil {
		return g.term, nil
	}
	if g.opened == nil {
		g.opened = make(chan struct{})
	}
	return nil, g.opened
}

// awaitTerm returns the term being served. It waits for one for at most hold, or without limit if that is zero.
func (s *Server) awaitTerm(ctx context.Context, hold time.Duration) (*term, error) {
	var timeout <-chan time.Time
	for {
		t, opened := s.gate.current()
		if t != nil {
			return t, nil
		}
		if timeout == nil && hold != 0 {
			timeout = time.After(hold)
		}
		select {
		case <-opened:
		case <-timeout:
			return nil, errNoLeader
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-s.life.Done():
			return nil, context.Cause(s.life)
		}
	}
}

// AwaitLeader returns once a leader serves.
func (s *Server) AwaitLeader(ctx context.Context) error {
	_, err := s.awaitTerm(ctx, 0)
	return err
}

// Health returns nil if a leader serves, and else the reason.
func (s *Server) Health() error {
	if err := context.Cause(s.life); err != nil {
		return err
	}
	if t, _ := s.gate.current(); t == nil {
		return errNoLeader
	}
	return nil
}

// Write implements rpc.Leader.
func (s *Server) Write(ctx context.Context, writes ...structs.Write) ([]structs.Outcome, error) {
	t, err := s.awaitTerm(ctx, electionHold)
	if err != nil || len(writes) == 0 {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	d, err := t.inbox.add(writes)
	if err != nil {
		return nil, err
	}
	select {
	case <-d.done:
		if d.err != nil {
			return nil, d.err
		}
		return d.outcomes, nil
	case <-ctx.Done():
		return nil, outcomeUnknown(context.Cause(ctx))
	}
}

// Confirm implements rpc.Leader.
func (s *Server) Confirm(ctx context.Context) (<-chan struct{}, error) {
	t, err := s.awaitTerm(ctx, electionHold)
	if err != nil {
		return nil, err
	}
	return t.life.Done(), t.confirm(ctx)
}

// Contact implements rpc.Leader.
func (s *Server) Contact() rpc.Contact {
	address, _ := s.raft.LeaderWithID()
	contact := rpc.Contact{Address: string(address)}
	if last := s.raft.LastContact(); s.raft.State() != raft.Leader && !last.IsZero() {
		contact.Age = time.Since(last)
	}
	return contact
}
