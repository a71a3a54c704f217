package server

import (
	"context"
	"errors"
	"sync"

	"github.com/hashicorp/raft"
)

var errLeaderChanged = errors.New("the leader has changed")

// way is where calls for the leader go: to the server that Raft names, and into its term if that server is this one.
type way struct {
	id      raft.ServerID
	address raft.ServerAddress
	term    *term
}

func (w way) serves() bool { return w.term != nil && w.term.life.Err() == nil }

// epoch is a way, and a life that ends when calls have to go another.
type epoch struct {
	way
	life context.Context
	end  context.CancelCauseFunc
}

// gate holds the latest term and the present epoch.
type gate struct {
	self   raft.ServerID
	leader func() (raft.ServerAddress, raft.ServerID)

	mu    sync.Mutex
	term  *term
	epoch epoch
}

func (g *gate) open(t *term) {
	g.mu.Lock()
	g.term = t
	g.mu.Unlock()
	g.current()
}

// current asks Raft who leads, and begins a new epoch if that changes the way.
// The first to look ends the old epoch, so late news of a change cannot cut off a call that already goes the new way.
func (g *gate) current() epoch {
	g.mu.Lock()
	defer g.mu.Unlock()
	var now way
	now.address, now.id = g.leader()
	if now.id == g.self {
		now.term = g.term
	}
	if g.epoch.life != nil {
		if now == g.epoch.way {
			return g.epoch
		}
		g.epoch.end(errLeaderChanged)
	}
	g.epoch.way = now
	g.epoch.life, g.epoch.end = context.WithCancelCause(context.Background())
	return g.epoch
}

// close breaks off the calls that are under way.
func (g *gate) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.epoch.life != nil {
		g.epoch.end(errShuttingDown)
		g.epoch = epoch{}
	}
}
