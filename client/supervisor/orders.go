package supervisor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// The caller of every method here holds mu.

func (s *supervisor) obey(agent *session, orders *proto.Orders) {
	s.confirmInherited(orders.Confirmed)
	s.confirm(orders.Confirmed)
	if orders.Settle != nil {
		s.settle(agent, orders.Settle)
	}
	if orders.Renew != 0 {
		s.runner.RenewLeases(orders.Renew)
		s.tellPredecessors(&proto.Orders{Renew: orders.Renew})
	}
	if orders.KeepTurns {
		s.keepTurns(orders.TurnsOf)
	}
	s.holdTurns(orders.Allocations)
	for _, allocation := range orders.Allocations {
		s.order(agent, allocation)
	}
	for _, cleanup := range orders.Cleanups {
		s.cleanUp(cleanup)
	}
	if orders.Survey {
		running := slices.AppendSeq(s.runningElsewhere(), maps.Keys(s.tasks))
		slices.Sort(running)
		agent.add(func(news *proto.News) { news.Surveyed, news.Running = true, running })
	}
	if orders.Drain != nil {
		s.tellPredecessors(&proto.Orders{Drain: orders.Drain})
		ends := s.drain(errAgentShutDown, *orders.Drain)
		for _, i := range s.inherited {
			ends = append(ends, i.ctx.Done())
		}
		s.after(ends, func() { agent.add(func(news *proto.News) { news.Drained = true }) })
	}
}

// isOpen reports whether an allocation runs on the node, or has an end that the servers have yet to confirm.
func (s *supervisor) isOpen(id structs.AllocationID) bool {
	return s.tasks[id] != nil || s.ledger.Get(id) != nil || s.inherited[id] != nil
}

func (s *supervisor) order(agent *session, allocation *structs.Allocation) {
	idle := structs.AllocationReport{ID: allocation.ID}
	if allocation.Restored {
		// The backup may be from before the last report.
		s.pass(s.ledger.Get(allocation.ID))
		if i := s.inherited[allocation.ID]; i != nil {
			s.pass(&ledger.Record{Report: i.report})
		}
	}
	switch {
	case s.isOpen(allocation.ID):
		if allocation.Stop {
			s.stopAll([]structs.AllocationID{allocation.ID})
		}
	case s.ledger.Knows(allocation.ID):
		// If the order is merely late, the servers ignore this.
		s.endIdle(idle, errForgotten)
	case allocation.Restored:
		s.endIdle(idle, errRestored)
	case allocation.Stop:
		s.endIdle(idle, "")
	case allocation.Task == nil:
		s.endIdle(idle, "the allocation came with no task")
	case allocation.Needs > structs.AllAbilities:
		s.endIdle(idle, "the task needs a newer Weir than this node has now")
	case s.draining != "":
		// The order stays open, for the next supervisor.
	default:
		t := s.addTask(allocation.ID, s.runner.New(allocation, agent.settings))
		s.chore(func() { s.run(t) })
	}
}

func (s *supervisor) confirm(ids []structs.AllocationID) {
	// A clean-up may have overtaken the confirmation.
	ids = slices.DeleteFunc(ids, func(id structs.AllocationID) bool { return s.ledger.Get(id) == nil })
	if len(ids) > 0 {
		s.ledger.Confirm(ids)
		s.wantSweep()
	}
}

func (s *supervisor) settle(agent *session, reply *msg.RegisterReply) {
	for _, id := range reply.Started {
		switch idle := (structs.AllocationReport{ID: id}); {
		case s.isOpen(id):
		case s.ledger.Knows(id):
			s.endIdle(idle, errForgotten)
		default:
			s.endIdle(idle, errNoRecord)
		}
	}
	if reply.Settling || len(reply.Stop) > 0 {
		s.after(s.stopAll(reply.Stop), func() { agent.add(func(news *proto.News) { news.Settled = true }) })
	}
}

// stopAll stops those of the allocations that run, and returns the channels that their ends close.
func (s *supervisor) stopAll(ids []structs.AllocationID) (ends []<-chan struct{}) {
	for _, id := range ids {
		if t := s.tasks[id]; t != nil {
			t.Stop()
			ends = append(ends, t.ended)
		} else if i := s.inherited[id]; i != nil {
			s.stopInherited(i)
			ends = append(ends, i.ctx.Done())
		}
	}
	return ends
}

// drain stops this supervisor's own tasks, lets no more start, and returns the channels that their ends close.
func (s *supervisor) drain(reason string, grace time.Duration) (ends []<-chan struct{}) {
	s.draining = cmp.Or(s.draining, reason)
	for _, t := range s.tasks {
		t.Abort(reason, grace)
		ends = append(ends, t.ended)
	}
	return ends
}

// after calls then, without mu, once the tasks have ended.
func (s *supervisor) after(ends []<-chan struct{}, then func()) {
	s.chore(func() {
		for _, ended := range ends {
			<-ended
		}
		then()
	})
}
