package client

import (
	"context"
	"fmt"
	"syscall"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/structs"
)

// A frozen supervisor starts, stops and reports nothing, while its tasks run on.
//
// The agent goes on sending heartbeats, so the servers leave those tasks their permits. It passes no orders on, and hands back
// the tasks whose orders it has never sent. Those that it has sent stay, since the supervisor will obey them when it wakes.
// The node then registers again, and so reads all open orders anew.

// watchSupervisor finds out whether the supervisor is frozen, until ctx ends.
func (s *session) watchSupervisor(ctx context.Context) {
	for pause.For(ctx, pingEvery) == nil {
		s.conn.tick()
		if s.conn.isFrozen() {
			s.reportSupervisor()
			s.enforceLeases()
		}
	}
}

// reportSupervisor brings the supervisor's problem up to date.
func (s *session) reportSupervisor() {
	s.judging.Lock()
	defer s.judging.Unlock()
	var problem *structs.NodeProblem
	if pid := s.conn.Status.PID; s.conn.isFrozen() && !chans.IsClosed(s.broken) {
		problem = &structs.NodeProblem{
			Cause:  fmt.Sprintf("the supervisor (process %d) does not answer", pid),
			Remedy: fmt.Sprintf("wake it with `kill -CONT %d`, or end it and its tasks with `kill -KILL %d`", pid, pid),
		}
	}
	s.monitor.Set(structs.PartSupervisor, problem)
}

// enforceLeases kills a frozen supervisor, and with it its tasks, if the servers may soon give a leased task's permit to another.
func (s *session) enforceLeases() {
	if s.renewals.isOverdue() {
		s.logger.Error("killing the frozen supervisor, since a task's lease has lapsed and nothing else would end that task", "pid", s.conn.Status.PID)
		_ = syscall.Kill(s.conn.Status.PID, syscall.SIGKILL) // It may be gone already.
	}
}

// handBack gives the servers back those of the withheld allocations that no supervisor can have heard of.
// One from before this registration may have been passed on under an earlier one.
// The tasks of `weir run` have nowhere else to go and would end as Error, so they wait.
func (r *registration) handBack(withheld []*structs.Allocation) {
	var unsent []structs.AllocationID
	for _, a := range withheld {
		if a.Index > r.index && !a.Stop && !a.Restored && !r.options.Hello.Local {
			unsent = append(unsent, a.ID)
		}
	}
	r.reportSupervisor()
	r.outbox.addHealth(unsent...)
}
