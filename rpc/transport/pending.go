package transport

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirflow/weir/structs/limits"
)

const (
	// pendingFilesPercent is the share of the process's open files that each port's pending connections may take.
	pendingFilesPercent = 2
	// pendingGrace is how long a connection may keep a full port waiting before it can lose its place.
	pendingGrace = 100 * time.Millisecond
	// maxWorking bounds the handshakes that want the CPU at once, so that a crowd of nodes cannot starve Raft's heartbeats.
	maxWorking = 128
)

// Pending bounds the connections of a port that have yet to say who they are. When it is full, a new connection replaces
// the one that has kept the port waiting longest. Time spent waiting for the CPU does not count, so a crowd of honest dialers only queues.
type Pending struct {
	places  *Quota
	working chan struct{}
	// left signals that a place has been given back.
	left chan struct{}

	mu    sync.Mutex
	conns map[*PendingConn]bool
}

func NewPending() *Pending {
	return &Pending{
		places:  ConnectionQuota(limits.Handshakes, pendingFilesPercent),
		working: make(chan struct{}, maxWorking), left: make(chan struct{}, 1), conns: map[*PendingConn]bool{},
	}
}

// PendingConn holds a place until Done or Close, which the goroutine that reads it must call.
type PendingConn struct {
	net.Conn
	pending   *Pending
	done      atomic.Bool
	isWorking bool
	// waited sums the earlier reads, and readingSince is zero between reads. pending.mu guards both.
	waited       time.Duration
	readingSince time.Time
}

// Add gives a connection a place. It waits while all are held by connections that make progress.
func (p *Pending) Add(conn net.Conn) *PendingConn {
	for p.places.Take(1) != nil {
		if slowest := p.slowest(); slowest != nil {
			p.remove(slowest)
			slowest.Conn.Close()
			continue
		}
		select {
		case <-p.left:
		case <-time.After(pendingGrace / 10):
		}
	}
	c := &PendingConn{Conn: conn, pending: p}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[c] = true
	return c
}

// slowest returns the connection that should lose its place, if any.
func (p *Pending) slowest() (slowest *PendingConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, longest := time.Now(), pendingGrace
	for c := range p.conns {
		if waited := c.waited + now.Sub(c.readingSince); !c.readingSince.IsZero() && waited >= longest {
			slowest, longest = c, waited
		}
	}
	return slowest
}

func (p *Pending) remove(c *PendingConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.conns[c] {
		return
	}
	delete(p.conns, c)
	p.places.GiveBack(1)
	select {
	case p.left <- struct{}{}:
	default:
	}
}

func (c *PendingConn) Read(buffer []byte) (int, error) {
	if c.done.Load() {
		return c.Conn.Read(buffer)
	}
	p := c.pending
	c.stopWorking()
	p.mu.Lock()
	c.readingSince = time.Now()
	p.mu.Unlock()
	n, err := c.Conn.Read(buffer)
	p.mu.Lock()
	c.waited, c.readingSince = c.waited+time.Since(c.readingSince), time.Time{}
	p.mu.Unlock()
	p.working <- struct{}{}
	c.isWorking = true
	return n, err
}

func (c *PendingConn) stopWorking() {
	if c.isWorking {
		c.isWorking = false
		<-c.pending.working
	}
}

// Done gives the place back, and leaves the connection open.
func (c *PendingConn) Done() {
	if wasDone := c.done.Swap(true); !wasDone {
		c.stopWorking()
		c.pending.remove(c)
	}
}

func (c *PendingConn) Close() error {
	c.Done()
	return c.Conn.Close()
}
