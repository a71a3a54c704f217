package supervisor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	stubdriver "github.com/weirflow/weir/client/driver/stub"
	"github.com/weirflow/weir/spec/stub"
	"github.com/weirflow/weir/structs"
)

// The caller of every method here holds mu.

func (s *supervisor) obey(agent *session, orders *Orders) {
	s.confirm(orders.Confirmed)
	if orders.Settle != nil {
		s.settle(agent, orders.Settle)
	}
	if orders.Renew != 0 {
		s.leases.renew(orders.Renew)
	}
	for _, allocation := range orders.Allocations {
		s.order(agent, allocation)
	}
	for _, cleanup := range orders.Cleanups {
		s.cleanUp(cleanup)
	}
	if orders.Survey {
		agent.add(func(news *News) { news.Surveyed, news.Running = true, slices.Sorted(maps.Keys(s.tasks)) })
	}
	if orders.Drain != nil {
		s.after(s.drain(errAgentShutDown, *orders.Drain), func() { agent.add(func(news *News) { news.Drained = true }) })
	}
}

func (s *supervisor) order(agent *session, allocation *structs.Allocation) {
	idle := structs.AllocationReport{ID: allocation.ID}
	if allocation.Restored {
		// The backup may be from before the last report.
		s.pass(s.ledger.open[allocation.ID])
	}
	switch t := s.tasks[allocation.ID]; {
	case t != nil:
		if allocation.Stop {
			t.stop("", t.spec.Grace)
		}
	case s.ledger.open[allocation.ID] != nil:
	case s.ledger.knows(allocation.ID):
		// If the order is merely late, the servers ignore this.
		s.endIdle(idle, errForgotten)
	case allocation.Restored:
		s.endIdle(idle, errRestored)
	case allocation.Stop:
		s.endIdle(idle, "")
	case allocation.Task == nil:
		s.endIdle(idle, "the allocation came with no task")
	case s.draining != "":
		// The order stays open, for the next supervisor.
	default:
		t := newTask(allocation, agent)
		if t.consent.Stubs && t.spec.Image == stub.Image {
			t.driver = namedDriver{Driver: s.cast.Driver(allocation), name: stubdriver.Name}
		}
		s.tasks[allocation.ID] = t
		s.countLeased(t, 1)
		s.arrivals.give()
		s.chore(func() { s.run(t) })
	}
}

func (s *supervisor) confirm(ids []structs.AllocationID) {
	// A clean-up may have overtaken the confirmation.
	ids = slices.DeleteFunc(ids, func(id structs.AllocationID) bool { return s.ledger.open[id] == nil })
	if len(ids) > 0 {
		s.ledger.commit(change{Confirm: ids})
		s.wantSweep()
	}
}

func (s *supervisor) settle(agent *session, reply *structs.RegisterReply) {
	for _, id := range reply.Started {
		switch idle := (structs.AllocationReport{ID: id}); {
		case s.tasks[id] != nil || s.ledger.open[id] != nil:
		case s.ledger.knows(id):
			s.endIdle(idle, errForgotten)
		default:
			s.endIdle(idle, errNoRecord)
		}
	}
	if reply.Settling || len(reply.Stop) > 0 {
		s.after(s.stopAll(reply.Stop), func() { agent.add(func(news *News) { news.Settled = true }) })
	}
}

// stopAll stops those of the allocations that run, and returns their tasks.
func (s *supervisor) stopAll(ids []structs.AllocationID) []*task {
	var stopping []*task
	for _, id := range ids {
		if t := s.tasks[id]; t != nil {
			t.stop("", t.spec.Grace)
			stopping = append(stopping, t)
		}
	}
	return stopping
}

// drain stops every task, lets no more start, and returns those that are stopping.
func (s *supervisor) drain(reason string, grace time.Duration) []*task {
	s.draining = cmp.Or(s.draining, reason)
	for _, t := range s.tasks {
		t.stop(reason, min(grace, t.spec.Grace))
	}
	return slices.Collect(maps.Values(s.tasks))
}

// after calls then, without mu, once the tasks have ended.
func (s *supervisor) after(tasks []*task, then func()) {
	s.chore(func() {
		for _, t := range tasks {
			<-t.ended
		}
		then()
	})
}
