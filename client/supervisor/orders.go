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

// This file carries out the orders that the agent passes on from the servers. The caller of every method here holds mu.

// obey carries out one batch of orders. It waits for no task: what takes time goes on in the background.
func (s *supervisor) obey(agent *session, orders *proto.Orders) {
	s.confirm(orders.Confirmed)
	s.forgetListed(orders.Listed)
	s.noteFinished(orders.Finished)
	if orders.Settle != nil {
		s.settle(agent, orders.Settle)
	}
	if orders.Renew != 0 {
		s.runner.RenewLeases(orders.Renew)
		s.tellPredecessors(&proto.Orders{Renew: orders.Renew})
	}
	if orders.KeepTurns {
		s.releaseTurnsExcept(orders.TurnsOf)
	}
	s.holdTurns(orders.Allocations)
	for _, allocation := range orders.Allocations {
		s.obeyAllocation(agent, allocation, orders.Refused[allocation.ID])
	}
	for _, cleanup := range orders.Cleanups {
		// A task that the servers gave up as lost may still be running.
		s.afterAll(s.stop(cleanup.Allocations...), func() { s.cleanUp(cleanup) })
	}
	s.flushing = s.flushing || orders.Flush
	if s.flushing {
		s.flushNotes()
	}
	if orders.Ping {
		agent.tell(func(*proto.News) {})
	}
	if orders.Survey {
		running := slices.AppendSeq(s.runningElsewhere(), maps.Keys(s.tasks))
		slices.Sort(running)
		agent.tell(func(news *proto.News) { news.Surveyed, news.Running = true, running })
	}
	if orders.Drain != nil {
		s.tellPredecessors(&proto.Orders{Drain: orders.Drain})
		ends := s.drain(errAgentShutDown, *orders.Drain)
		for _, i := range s.inherited {
			ends = append(ends, i.ctx.Done())
		}
		s.afterAll(ends, func() { agent.tell(func(news *proto.News) { news.Drained = true }) })
	}
}

// isOpen reports whether an allocation runs on the node, or has an end that the servers have yet to confirm.
func (s *supervisor) isOpen(id structs.AllocationID) bool {
	return s.tasks[id] != nil || s.ledger.Get(id) != nil || s.inherited[id] != nil
}

// obeyAllocation starts or stops a task. It never starts one that may have run before.
func (s *supervisor) obeyAllocation(agent *session, allocation *structs.Allocation, refusal string) {
	id := allocation.ID
	// A restored allocation comes from a backup, which may be older than its last report. So that report is sent again.
	if r := s.ledger.Get(id); r != nil && allocation.Restored {
		s.report(r.Report)
	}
	if i := s.inherited[id]; i != nil {
		i.namespace = cmp.Or(i.namespace, allocation.Namespace)
		if allocation.Restored {
			s.report(i.report)
		}
	}
	unstarted := structs.AllocationReport{ID: id}
	switch {
	case s.isOpen(id):
		if allocation.Stop {
			s.stop(id)
		}
	case s.ledger.Knows(id):
		// The task has ended, and the servers have confirmed that. If the order is merely late, they ignore this second end.
		s.endWithoutTask(unstarted, errForgotten)
	case allocation.Restored:
		s.endWithoutTask(unstarted, errRestored)
	case allocation.Stop:
		s.decline(id, "")
	case allocation.Task == nil:
		s.endWithoutTask(unstarted, "the allocation came with no task")
	case allocation.Needs > structs.AllAbilities:
		s.decline(id, "the task needs a newer Weir than this node has now")
	case refusal != "":
		unstarted.End = &structs.TaskEnd{At: structs.TimeOf(time.Now()), Error: refusal, NeverStarted: true}
		s.publish(&ledger.Record{Report: unstarted, Namespace: allocation.Namespace})
		s.arrivals.Notify()
	case s.draining == "": // A draining supervisor leaves the order open, for the next one.
		t := s.addTask(id, s.runner.New(allocation, agent.settings))
		t.namespace = allocation.Namespace
		s.inBackground(func() { s.runTask(t) })
	}
}

// confirm notes that the servers have the ends of allocations. An inherited one moves to this supervisor's ledger.
func (s *supervisor) confirm(ids []structs.AllocationID) {
	inherited := slices.DeleteFunc(slices.Clone(ids), func(id structs.AllocationID) bool { return s.inherited[id] == nil })
	// A clean-up may have overtaken the confirmation.
	ids = slices.DeleteFunc(ids, func(id structs.AllocationID) bool { return s.ledger.Get(id) == nil && s.inherited[id] == nil })
	for _, id := range inherited {
		record := ledger.Record{Report: s.inherited[id].report, Namespace: s.inherited[id].namespace}
		s.ledger.Adopt(record.Note())
	}
	if len(ids) > 0 {
		s.ledger.Confirm(ids)
		s.sendNotesSoon()
	}
	if len(inherited) > 0 {
		s.tellPredecessors(&proto.Orders{Confirmed: inherited})
		s.dropInherited(inherited)
	}
}

// settle brings the node in line with what the servers said when it registered: it ends the allocations
// that they think it runs and it does not, and stops those that they have given up.
func (s *supervisor) settle(agent *session, reply *msg.RegisterReply) {
	for _, id := range reply.Started {
		if s.isOpen(id) {
			continue
		}
		problem := errNoRecord
		if s.ledger.Knows(id) {
			problem = errForgotten
		}
		s.endWithoutTask(structs.AllocationReport{ID: id}, problem)
	}
	if reply.Settling || len(reply.Stop) > 0 {
		s.afterAll(s.stop(reply.Stop...), func() { agent.tell(func(news *proto.News) { news.Settled = true }) })
	}
}

// stop stops those of the allocations that run, and returns the channels that their ends close.
func (s *supervisor) stop(ids ...structs.AllocationID) (ends []<-chan struct{}) {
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

// afterAll calls then in the background, without mu, once all the channels are closed.
func (s *supervisor) afterAll(ends []<-chan struct{}, then func()) {
	s.inBackground(func() {
		for _, ended := range ends {
			<-ended
		}
		then()
	})
}
