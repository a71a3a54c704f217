package client

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/structs"
)

// session is the client's work with one supervisor. It keeps nothing that the next session would need.
type session struct {
	*Client
	conn     *link
	outbox   *outbox
	renewals renewals
	// running belongs to receiveNews.
	running map[structs.AllocationID]bool
	// judging keeps an old verdict on the supervisor from replacing a newer one.
	judging sync.Mutex
	// worked is set once a heartbeat has been confirmed.
	worked atomic.Bool

	// supervisors is the latest list of them, and supervisorsChanged says that the servers may not have it, or that it has woken.
	supervisors        atomic.Pointer[[]structs.Supervisor]
	supervisorsChanged chan struct{}
	// surveyed and settled carry the supervisor's answers.
	surveyed chan []structs.AllocationID
	settled  chan struct{}
	// notes carries what the supervisor has for the inventory. listing keeps the answers to them in order with the feed's orders.
	notes   chan []ledger.Note
	listing sync.Mutex
	// These are closed by the first registration, by the end of a drain, and by the end of the connection.
	registered, drained, broken chan struct{}

	stopOrders, stopReports context.CancelFunc
	ordering, reporting     sync.WaitGroup
}

// startSession takes orders until ctx ends, and sends reports until the session is closed.
func (c *Client) startSession(ctx context.Context, conn *link) *session {
	s := &session{
		Client:             c,
		conn:               conn,
		outbox:             newOutbox(),
		running:            map[structs.AllocationID]bool{},
		renewals:           renewals{send: conn.sendIfAwake, killAfter: map[structs.AllocationID]time.Duration{}},
		supervisorsChanged: make(chan struct{}, 1),
		surveyed:           make(chan []structs.AllocationID, 1),
		settled:            make(chan struct{}, 1),
		notes:              make(chan []ledger.Note, 1),
		registered:         make(chan struct{}),
		drained:            make(chan struct{}),
		broken:             make(chan struct{}),
	}
	s.supervisors.Store(&conn.Status.Supervisors)
	if pids := s.pids(); len(pids) > 1 {
		c.logger.Info("earlier supervisors are finishing their tasks", "pids", pids[1:])
	}
	var ordersCtx, reportsCtx context.Context
	ordersCtx, s.stopOrders = context.WithCancel(ctx)
	reportsCtx, s.stopReports = context.WithCancel(context.Background())
	go s.receiveNews()
	go conn.write(s.broken)
	s.ordering.Go(func() { s.watchSupervisor(ordersCtx) })
	s.ordering.Go(func() { s.stayRegistered(ordersCtx) })
	s.ordering.Go(func() { s.listFinished(ordersCtx) })
	s.reporting.Go(func() { s.sendReports(reportsCtx) })
	return s
}

func (s *session) pids() []int {
	return lists.Map(*s.supervisors.Load(), func(described structs.Supervisor) int { return described.PID })
}

func (s *session) close() {
	s.stopOrders()
	s.stopReports()
	s.conn.Close()
	s.ordering.Wait()
	s.reporting.Wait()
	<-s.broken
}

// receiveNews hands each part of the supervisor's news to whoever waits for it. It never blocks on them.
func (s *session) receiveNews() {
	defer close(s.broken)
	for {
		news, err := s.conn.Receive()
		if err != nil {
			return
		}
		if thawed := s.conn.hear(); thawed {
			s.reportSupervisor()
			chans.Offer(s.supervisorsChanged, struct{}{})
		}
		s.countRunning(news)
		s.keeper.hear(news)
		s.outbox.add(news)
		if news.WantsRenewals != nil {
			s.renewals.want(*news.WantsRenewals)
		}
		if news.Supervisors != nil {
			s.supervisors.Store(&news.Supervisors)
			chans.Offer(s.supervisorsChanged, struct{}{})
		}
		if len(news.Notes) > 0 {
			chans.Offer(s.notes, news.Notes)
		}
		if news.Surveyed {
			chans.Offer(s.surveyed, news.Running)
		}
		if news.Flushed {
			chans.Offer(s.flushed, struct{}{})
		}
		if news.Settled {
			chans.Offer(s.settled, struct{}{})
		}
		if news.Drained && !chans.IsClosed(s.drained) {
			close(s.drained)
		}
	}
}

// survey asks what runs, once the supervisor has taken in every earlier order. One caller may ask at a time.
func (s *session) survey(ctx context.Context) (running []structs.AllocationID, answered bool) {
	chans.Take(s.surveyed) // An earlier caller may have given up on its answer.
	s.conn.Send(&proto.Orders{Survey: true})
	select {
	case running = <-s.surveyed:
		return running, true
	case <-s.broken:
	case <-ctx.Done():
	}
	return nil, false
}

// countRunning follows from the news which tasks run, so that counting them takes no call to the supervisor.
func (s *session) countRunning(news *proto.News) {
	if news.Surveyed {
		clear(s.running)
	}
	for _, id := range news.Running {
		s.running[id] = true
	}
	// The reports may be older than the survey. That does no harm, because any end that the survey knew of is among them.
	for _, report := range news.Reports {
		if report.End == nil {
			s.running[report.ID] = true
		} else {
			delete(s.running, report.ID)
		}
	}
	s.runningCount.Store(int64(len(s.running)))
}
