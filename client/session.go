package client

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/supervisor"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/structs"
)

// session is the client's work with one supervisor. It keeps nothing that the next session would need.
type session struct {
	*Client
	conn     *supervisor.Conn
	outbox   *outbox
	renewals renewals
	// worked is set once a registration has been confirmed.
	worked atomic.Bool

	// supervisors is the latest news of them, and changed says that the servers may not have it.
	supervisors atomic.Pointer[[]structs.Supervisor]
	changed     chan struct{}

	// registered is closed by the first registration.
	registered chan struct{}
	// running and settled bring the supervisor's answers.
	running chan []structs.AllocationID
	settled chan struct{}
	drained chan struct{}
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
		renewals:   renewals{send: conn.Send},
		changed:    make(chan struct{}, 1),
		registered: make(chan struct{}),
		running:    make(chan []structs.AllocationID, 1),
		settled:    make(chan struct{}, 1),
		drained:    make(chan struct{}),
		broken:     make(chan struct{}),
	}
	s.supervisors.Store(&conn.Status.Supervisors)
	if pids := s.pids(); len(pids) > 1 {
		c.logger.Info("earlier supervisors are finishing their tasks", "pids", pids[1:])
	}
	ordersCtx, stopOrders := context.WithCancel(ctx)
	reportsCtx, stopReports := context.WithCancel(context.Background())
	s.cancel = func() {
		stopOrders()
		stopReports()
	}
	go s.listen()
	s.following.Go(func() { s.stayRegistered(ordersCtx) })
	s.reporting.Go(func() { s.report(reportsCtx) })
	return s
}

// describe returns the node as it is to register now.
func (s *session) describe() structs.Node {
	chans.Discard(s.changed)
	node := s.node
	node.Drivers, node.Abilities, node.Supervisors = s.conn.Status.Drivers, s.conn.Status.Abilities, *s.supervisors.Load()
	return node
}

func (s *session) pids() (pids []int) {
	for _, described := range *s.supervisors.Load() {
		pids = append(pids, described.PID)
	}
	return pids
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
		s.tasks.follow(news)
		s.outbox.add(news)
		if news.WantsRenewals != nil {
			s.renewals.want(*news.WantsRenewals)
		}
		if news.Supervisors != nil {
			s.supervisors.Store(&news.Supervisors)
			chans.Offer(s.changed, struct{}{})
		}
		if news.Surveyed {
			chans.Offer(s.running, news.Running)
		}
		if news.Settled {
			chans.Offer(s.settled, struct{}{})
		}
		if news.Drained && !chans.IsClosed(s.drained) {
			close(s.drained)
		}
	}
}

// survey asks what runs, now that the supervisor has taken in every earlier order. One caller may ask at a time.
func (s *session) survey(ctx context.Context) (running []structs.AllocationID, answered bool) {
	chans.Discard(s.running) // for a caller that gave up
	s.conn.Send(&proto.Orders{Survey: true})
	select {
	case running = <-s.running:
		return running, true
	case <-s.broken:
	case <-ctx.Done():
	}
	return nil, false
}
