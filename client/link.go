package client

import (
	"context"
	"sync"
	"time"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// pingEvery is how long a supervisor may be silent before it is pinged. After missedPings such times without an answer it is frozen.
	pingEvery   = time.Second
	missedPings = 5
	// freshFor is how long news from a supervisor proves that it would read an order.
	freshFor = 250 * time.Millisecond
)

// link is a connection to a supervisor that may freeze. Nothing that uses it ever waits for the supervisor to read.
type link struct {
	*proto.Conn
	queued chan struct{}
	// verdicts is notified whenever news comes, and when the supervisor is found frozen.
	verdicts chans.Broadcast

	mu sync.Mutex
	// queue has the orders that are yet to be written. A nil one stands for Detach.
	queue []*proto.Orders
	// heard is when the last news came, and silent counts the ticks since.
	heard  time.Time
	silent int
}

func newLink(conn *proto.Conn) *link {
	return &link{Conn: conn, queued: make(chan struct{}, 1), heard: time.Now()}
}

// Send queues orders, which must not be changed afterwards.
func (l *link) Send(orders *proto.Orders) {
	l.mu.Lock()
	l.queue = append(l.queue, orders)
	l.mu.Unlock()
	chans.Offer(l.queued, struct{}{})
}

// sendIfAwake is for orders that are repeated anyway, and would pile up before a frozen supervisor.
func (l *link) sendIfAwake(orders *proto.Orders) {
	if !l.isFrozen() {
		l.Send(orders)
	}
}

// Detach says, after the queued orders, that no more follow.
func (l *link) Detach() { l.Send(nil) }

// write sends the queued orders until the connection is broken.
func (l *link) write(broken <-chan struct{}) {
	for {
		select {
		case <-l.queued:
		case <-broken:
			return
		}
		l.mu.Lock()
		queue := l.queue
		l.queue = nil
		l.mu.Unlock()
		for _, orders := range queue {
			if orders == nil {
				l.Conn.Detach()
			} else {
				l.Conn.Send(orders)
			}
		}
	}
}

// hear notes that news has come, and reports whether the supervisor was frozen until now.
func (l *link) hear() (thawed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	thawed = l.silent > missedPings
	l.heard, l.silent = time.Now(), 0
	l.verdicts.Notify()
	return thawed
}

// tick must be called once for each pingEvery that the agent is awake. Counting those, and not the clock,
// keeps a suspend or a stall of the whole machine from looking like a frozen supervisor.
func (l *link) tick() {
	l.mu.Lock()
	l.silent++
	silent := l.silent
	l.mu.Unlock()
	switch silent {
	case 1:
		l.Send(&proto.Orders{Ping: true})
	case missedPings + 1:
		l.verdicts.Notify()
	}
}

func (l *link) isFrozen() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.silent > missedPings
}

// answers waits until the supervisor has shown that it is awake. It returns false if the supervisor is frozen, or ctx ends.
func (l *link) answers(ctx context.Context) bool {
	l.mu.Lock()
	frozen, fresh, verdict := l.silent > missedPings, time.Since(l.heard) < freshFor, l.verdicts.Next()
	l.mu.Unlock()
	if frozen || fresh {
		return !frozen
	}
	l.Send(&proto.Orders{Ping: true})
	select {
	case <-verdict:
		return !l.isFrozen()
	case <-ctx.Done():
		return false
	}
}

// ReadLogs fails at once if the supervisor is frozen.
func (l *link) ReadLogs(ctx context.Context, request *msg.LogsRequest, finished bool) (*msg.LogsReply, error) {
	if l.isFrozen() {
		return nil, msg.Errorf(msg.CodeUnavailable, "the node's supervisor (process %d) does not answer", l.Status.PID)
	}
	return l.Conn.ReadLogs(ctx, request, finished)
}
