package supervisor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/weirflow/weir/client/driver/registry"
	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/client/task"
)

// While tasks queue to be launched, the node is busy, and reporting sooner would not start new work sooner. So news is
// held back for lingerPerTask for each queued task, and the servers then handle more reports in one batch.
const lingerPerTask, longestLinger = 100 * time.Microsecond, 10 * time.Millisecond

// errExiting is not sent as a refusal, so that the agent goes on to start a new supervisor.
var errExiting = errors.New("the supervisor is exiting")

// session is the connection of one agent. Nothing ever waits for the agent to read: news gathers until it does.
type session struct {
	wire     *socket.Wire
	status   proto.Status
	settings *task.Settings
	hasNews  chan struct{}

	mu   sync.Mutex
	news proto.News
}

// tell adds to the news that the agent gets next. On a nil session, which stands for no agent, it does nothing.
func (a *session) tell(add func(*proto.News)) {
	if a == nil {
		return
	}
	a.mu.Lock()
	add(&a.news)
	a.mu.Unlock()
	chans.Offer(a.hasNews, struct{}{})
}

// sendNews sends the welcome and then the news, until the session is over.
func (a *session) sendNews(over <-chan struct{}, runner *task.Runner) {
	err := a.wire.Send(&proto.Welcome{Status: a.status})
	for err == nil {
		select {
		case <-a.hasNews:
		case <-over:
			return
		}
		time.Sleep(min(time.Duration(runner.Queued())*lingerPerTask, longestLinger))
		a.mu.Lock()
		news := a.news
		a.news = proto.News{}
		a.mu.Unlock()
		err = a.wire.Send(&news)
	}
}

func (s *supervisor) accept(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			s.logger.Warn("cannot accept a connection", "error", err)
			time.Sleep(time.Second)
		default:
			go s.serve(socket.NewWire(conn))
		}
	}
}

// serve answers one connection, which is a request for a log, an order about images or a new agent.
func (s *supervisor) serve(w *socket.Wire) {
	var hello proto.Hello
	if err := w.Receive(&hello); err != nil {
		_ = w.Close()
		return
	}
	var answer proto.Welcome
	var err error
	switch {
	case hello.Version != proto.Version:
		err = fmt.Errorf("the supervisor of this node's running tasks (process %d) speaks protocol %d, not %d: "+
			"wait for the tasks to end, or end them by sending it SIGTERM", os.Getpid(), proto.Version, hello.Version)
	case hello.ImageOrder != nil:
		s.serveImages(w, hello.ImageOrder)
		return
	case hello.Logs != nil:
		answer.Logs, err = s.serveLogs(w, hello.Logs, hello.Finished)
		s.mu.Lock()
		answer.Status = s.status
		s.mu.Unlock()
	default:
		var agent *session
		agent, err = s.attach(w, &hello)
		if err == nil {
			s.serveAgent(agent)
			return
		}
	}
	if err != nil {
		answer.Refusal = err.Error()
	}
	if !errors.Is(err, errExiting) {
		_ = w.Send(&answer) // The caller may have given up.
	}
	_ = w.Close()
}

// attach makes the caller the agent, in place of any other.
func (s *supervisor) attach(w *socket.Wire, hello *proto.Hello) (*session, error) {
	s.attaching.Lock()
	defer s.attaching.Unlock()
	if err := s.beginAttach(hello); err != nil {
		return nil, err
	}
	defer s.endWork()
	drivers, err := s.drivers.Choose(registry.Request{
		Node: hello.Node, Env: hello.Env, Names: hello.Drivers, NoFallback: hello.NeedsExec, IgnoreImages: hello.IgnoreImages, Images: hello.Images,
	})
	if err != nil {
		return nil, err
	}
	settings := &task.Settings{Drivers: drivers, Env: hello.Env, Hidden: hello.Hidden, Address: hello.Address, Consent: hello.Consent, Local: hello.Local}
	s.recovered.Do(func() { s.recoverTasks(settings) })
	predecessors, err := s.linkPredecessors(hello.Predecessors)
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining != "" {
		unlink(predecessors...)
		return nil, errExiting
	}
	s.dropAgent()
	s.status.Retiring = hello.Retire
	// A retiring supervisor goes on showing the drivers of the last agent that gave it tasks.
	if !hello.Retire || s.status.Drivers == nil {
		s.status.Drivers, s.status.Fallback, s.status.Abilities = drivers.Names, drivers.Fallback, drivers.Abilities
		s.status.NoImages = drivers.NoImages
		s.status.EngineDriver, s.status.Engine = drivers.Images.Name, drivers.Images.Engine
	}
	s.replacePredecessors(predecessors)
	s.agent = &session{wire: w, status: s.status, settings: settings, hasNews: make(chan struct{}, 1)}
	s.agent.status.Supervisors = s.supervisors()
	s.catchUp()
	return s.agent, nil
}

// beginAttach refuses a caller that cannot be the agent. Otherwise it keeps the process alive until the caller's endWork.
func (s *supervisor) beginAttach(hello *proto.Hello) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case chans.IsClosed(s.finished) || s.draining != "":
		return errExiting
	case !hello.Retire && (s.status.Retiring || hello.Build != s.status.Build):
		return fmt.Errorf("the supervisor of this node's running tasks (process %d, version %s) takes no tasks from this binary: run the newer Weir",
			s.status.PID, s.status.Version)
	}
	s.busy++
	return nil
}

// dropAgent hangs up on the agent, if there is one. The caller holds mu.
func (s *supervisor) dropAgent() {
	if s.agent != nil {
		_ = s.agent.wire.Close()
		s.agent = nil
	}
}

// catchUp gives a new agent every report that is not yet confirmed, and starts what has waited for an agent. The caller holds mu.
func (s *supervisor) catchUp() {
	for _, i := range s.inherited {
		s.report(i.report)
	}
	for _, r := range s.ledger.Unconfirmed() {
		s.report(r.Report)
	}
	for _, t := range s.tasks {
		if !t.recorded {
			s.report(t.Record().Report)
		}
	}
	s.sendNotes()
	for _, t := range s.resuming {
		s.inBackground(func() { s.runTask(t) })
	}
	s.resuming = nil
	if s.wantsRenewals() {
		s.agent.tell(func(news *proto.News) { news.WantsRenewals = new(true) })
	}
}

// serveAgent obeys an agent's orders until its connection ends.
func (s *supervisor) serveAgent(agent *session) {
	over := make(chan struct{})
	defer close(over)
	go agent.sendNews(over, s.runner)
	for {
		var orders proto.Orders
		if err := agent.wire.Receive(&orders); err != nil {
			s.detach(agent)
			return
		}
		s.mu.Lock()
		if s.agent == agent && !chans.IsClosed(s.finished) {
			s.obey(agent, &orders)
		}
		s.mu.Unlock()
	}
}

func (s *supervisor) detach(agent *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.agent != agent {
		return
	}
	s.agent = nil
	if s.options.Ephemeral {
		s.drain(errAgentShutDown, DrainGrace)
	}
	s.finishIfIdle()
	// If the process is about to exit, the exit closes the connection, so that the agent can wait for it.
	if chans.IsClosed(s.finished) || s.draining != "" {
		s.departed = agent
	} else {
		_ = agent.wire.Close()
	}
}
