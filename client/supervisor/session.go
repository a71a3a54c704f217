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
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/client/task"
)

// session is the connection of one agent. Nothing ever waits for the agent to read: news gathers until it does.
type session struct {
	wire     *proto.Wire
	status   proto.Status
	settings *task.Settings

	mu   sync.Mutex
	news proto.News
	wake chan struct{}
}

func (a *session) add(update func(*proto.News)) {
	a.mu.Lock()
	update(&a.news)
	a.mu.Unlock()
	chans.Offer(a.wake, struct{}{})
}

// While tasks queue to be launched, earlier news would bring the node no work that it could start. So news then waits for a
// fraction of the time that the queue will take, and each call, plan and sync covers more tasks.
const lingerPerTask, longestLinger = 100 * time.Microsecond, 10 * time.Millisecond

func (a *session) sendNews(over <-chan struct{}, runner *task.Runner) {
	for err := a.wire.Send(&proto.Welcome{Status: a.status}); err == nil; {
		select {
		case <-a.wake:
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

// tell adds to the agent's news, if there is an agent. The caller holds mu.
func (s *supervisor) tell(update func(*proto.News)) {
	if s.agent != nil {
		s.agent.add(update)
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
			go s.serve(proto.NewWire(conn))
		}
	}
}

// errLeaving is not sent as a refusal, so that the agent goes on to start a new supervisor.
var errLeaving = errors.New("the supervisor is exiting")

func (s *supervisor) serve(w *proto.Wire) {
	var greeting proto.Hello
	if w.Receive(&greeting) != nil {
		_ = w.Close()
		return
	}
	var answer proto.Welcome
	var err error
	switch {
	case greeting.Version != proto.Version:
		err = fmt.Errorf("the supervisor of this node's running tasks (process %d) speaks protocol %d, not %d: "+
			"wait for the tasks to end, or end them by sending it SIGTERM", os.Getpid(), proto.Version, greeting.Version)
	case greeting.Logs != nil:
		answer.Logs, err = s.readAnyLogs(w, greeting.Logs)
		s.mu.Lock()
		answer.Status = s.status
		s.mu.Unlock()
	default:
		var agent *session
		agent, err = s.attach(w, &greeting)
		if err == nil {
			s.serveAgent(agent)
			return
		}
	}
	if err != nil {
		answer.Refusal = err.Error()
	}
	if !errors.Is(err, errLeaving) {
		_ = w.Send(&answer) // the caller may have given up
	}
	_ = w.Close()
}

// attach makes the caller the agent, in place of any other.
func (s *supervisor) attach(w *proto.Wire, greeting *proto.Hello) (*session, error) {
	s.attaching.Lock()
	defer s.attaching.Unlock()
	if err := s.admitAgent(greeting); err != nil {
		return nil, err
	}
	defer s.endChore()
	choice, err := s.drivers.Choose(registry.Request{
		Node: greeting.Node, Env: greeting.Env, Names: greeting.Drivers, NoFallback: greeting.NeedsExec, IgnoreImages: greeting.IgnoreImages,
	})
	if err != nil {
		return nil, err
	}
	given := &task.Settings{
		Drivers: choice, Env: greeting.Env, Hidden: greeting.Hidden, Address: greeting.Address,
		AllowHostPaths: greeting.Consent.HostPaths, AllowPrivileged: greeting.Consent.Privileged, AllowStubs: greeting.Consent.Stubs,
	}
	s.takenOver.Do(func() { s.takeOver(given) })
	links, err := s.linkAll(greeting.Predecessors)
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining != "" {
		unlink(links...)
		return nil, errLeaving
	}
	s.dropAgent()
	s.status.Retiring = greeting.Retire
	if !greeting.Retire || s.status.Drivers == nil {
		s.status.Drivers, s.status.Fallback, s.status.Abilities = choice.Names, choice.Fallback, choice.Abilities
	}
	s.succeed(links)
	s.agent = &session{wire: w, settings: given, wake: make(chan struct{}, 1), status: s.status}
	s.agent.status.Supervisors = s.supervisors()
	s.retention = greeting.Retention
	s.catchUp()
	return s.agent, nil
}

// admitAgent begins a chore, which keeps the process from exiting while the caller attaches, unless it is refused.
func (s *supervisor) admitAgent(greeting *proto.Hello) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.isFinished() || s.draining != "":
		return errLeaving
	case !greeting.Retire && (s.status.Retiring || greeting.Build != s.status.Build):
		return fmt.Errorf("the supervisor of this node's running tasks (process %d, version %s) takes no tasks from this binary: run the newer Weir",
			s.status.PID, s.status.Version)
	}
	s.chores++
	return nil
}

// dropAgent hangs up on the agent, if there is one. The caller holds mu.
func (s *supervisor) dropAgent() {
	if s.agent != nil {
		_ = s.agent.wire.Close()
		s.agent = nil
	}
}

// catchUp queues for a new agent every report that is not yet confirmed, and starts what has waited for one. The caller holds mu.
func (s *supervisor) catchUp() {
	for _, i := range s.inherited {
		s.pass(&ledger.Record{Report: i.report})
	}
	for _, r := range s.ledger.Unconfirmed() {
		s.pass(r)
	}
	for _, t := range s.tasks {
		if !t.recorded && t.Record().Report.Message != "" {
			s.announce(t)
		}
	}
	s.wantSweep()
	for _, t := range s.resuming {
		s.chore(func() { s.run(t) })
	}
	s.resuming = nil
	if s.wantsRenewals() {
		s.tell(func(news *proto.News) { news.WantsRenewals = new(true) })
	}
}

func (s *supervisor) serveAgent(agent *session) {
	over := make(chan struct{})
	defer close(over)
	go agent.sendNews(over, s.runner)
	for {
		var orders proto.Orders
		if agent.wire.Receive(&orders) != nil {
			s.detach(agent)
			return
		}
		s.mu.Lock()
		if s.agent == agent && !s.isFinished() {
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
	// When an exit is at hand, that closes the connection, and so the agent can wait for it.
	if s.finishIfIdle() || s.draining != "" {
		s.departed = agent
	} else {
		_ = agent.wire.Close()
	}
}
