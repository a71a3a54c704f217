package client

import (
	"context"
	"sync"

	"github.com/weirflow/weir/client/supervisor"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// session is the client's work with one supervisor. It keeps nothing that the next session would need.
type session struct {
	*Client
	conn   *supervisor.Conn
	outbox *outbox

	registered chan struct{}
	settled    chan struct{}
	drained    chan struct{}
	// broken is closed when the connection has ended.
	broken chan struct{}

	cancel    context.CancelFunc
	following sync.WaitGroup
	reporting sync.WaitGroup
}

// startSession takes orders until ctx ends, and makes reports until the session is closed.
func (c *Client) startSession(ctx context.Context, conn *supervisor.Conn) *session {
	s := &session{
		Client:     c,
		conn:       conn,
		outbox:     newOutbox(),
		registered: make(chan struct{}),
		settled:    make(chan struct{}),
		drained:    make(chan struct{}),
		broken:     make(chan struct{}),
	}
	ordersCtx, stopOrders := context.WithCancel(ctx)
	reportsCtx, stopReports := context.WithCancel(context.Background())
	s.cancel = func() {
		stopOrders()
		stopReports()
	}
	go s.listen()
	s.following.Go(func() { s.follow(ordersCtx) })
	s.reporting.Go(func() { s.report(reportsCtx) })
	return s
}

func (s *session) close() {
	s.cancel()
	s.conn.Close()
	s.following.Wait()
	s.reporting.Wait()
	<-s.broken
}

func (s *session) listen() {
	defer close(s.broken)
	for {
		news, err := s.conn.Receive()
		if err != nil {
			return
		}
		s.outbox.add(news.Reports, news.Cleaned)
		if news.Settled && !isClosed(s.settled) {
			close(s.settled)
		}
		if news.Drained && !isClosed(s.drained) {
			close(s.drained)
		}
	}
}

// follow registers the node, settles its past with the servers, and then passes on their orders.
func (s *session) follow(ctx context.Context) {
	if !s.register(ctx) {
		return
	}
	close(s.registered)
	select {
	case <-s.settled:
		s.markReady()
	case <-ctx.Done():
		return
	}

	var index structs.Index
	var pause backoff
	for ctx.Err() == nil {
		request := &structs.FeedRequest{Node: s.node.ID, QueryOptions: structs.QueryOptions{Index: index, Wait: limits.DefaultQueryWait}}
		switch reply, err := transport.NodeFeed.Call(ctx, s.servers, request); {
		case err != nil:
			s.complain(ctx, "cannot read the node's orders", err, &pause)
		case reply.Index < s.newest:
			s.logger.Debug("dropped an old reply", "index", reply.Index, "newest", s.newest)
			pause.wait(ctx)
		default:
			index, s.newest, pause = reply.Index, reply.Index, backoff{}
			if len(reply.Allocations)+len(reply.Cleanups) > 0 {
				s.conn.Send(&supervisor.Orders{Allocations: reply.Allocations, Cleanups: reply.Cleanups})
			}
		}
	}
}

func (s *session) register(ctx context.Context) bool {
	request := &structs.RegisterRequest{Node: s.node, Running: s.conn.Status.Running}
	var pause backoff
	for ctx.Err() == nil {
		reply, err := transport.NodeRegister.Call(ctx, s.servers, request)
		if err == nil {
			s.conn.Send(&supervisor.Orders{Settle: reply})
			return true
		}
		s.complain(ctx, "cannot register the node", err, &pause)
	}
	return false
}

// complain logs a failed call and waits before the next. Servers are often away for a moment, so that is kept quiet.
func (s *session) complain(ctx context.Context, what string, err error, pause *backoff) {
	if ctx.Err() != nil {
		return
	}
	if pause.isLong() {
		s.logger.Warn(what, "error", err)
	} else {
		s.logger.Debug(what, "error", err)
	}
	pause.wait(ctx)
}
