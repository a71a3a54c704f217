package supervisor

import (
	"runtime"
	"slices"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/client/logs"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/client/task"
	"github.com/weirflow/weir/structs"
)

// liveTask is one of this supervisor's own tasks, from its order until its end is in the ledger.
type liveTask struct {
	*task.Task
	id structs.AllocationID
	// namespace is empty if the task was resumed, since the ledger has it by then.
	namespace string
	// ended is closed once the end is in the ledger.
	ended chan struct{}
	// recorded is set once the task is in the ledger. The supervisor's mu guards it.
	recorded bool
	// engine is set if the task was resumed from an earlier supervisor.
	engine driver.Reattacher
}

// addTask makes a task known to orders and to readers of logs. It does not run it. The caller holds mu.
func (s *supervisor) addTask(id structs.AllocationID, added *task.Task) *liveTask {
	t := &liveTask{Task: added, id: id, ended: make(chan struct{})}
	s.tasks[id] = t
	s.countLeased(t, 1)
	s.arrivals.Notify()
	return t
}

// runTask runs a task to its end, and keeps the ledger and the agent informed of it.
func (s *supervisor) runTask(t *liveTask) {
	growStack()
	defer t.Close()
	last := t.Run(task.Hooks{Starting: func() error { return s.recordStart(t) }, Changed: func() { s.announce(t) }})
	// A resumed task that has no exit code could not be reattached, and may have left its container behind.
	if t.engine != nil && last.End.ExitCode == nil {
		s.sweepContainers(t.engine, t)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.publish(&ledger.Record{Report: last, Namespace: t.namespace})
	delete(s.tasks, t.id)
	s.countLeased(t, -1)
	close(t.ended)
}

// growStack gives the calling goroutine the 16 KiB of stack that a task needs, while there are few frames to move.
// Go would get there by doubling it in the deepest calls, which takes a twentieth of the supervisor's time for a short task.
//
//go:noinline
func growStack() {
	var frame [10 << 10]byte
	runtime.KeepAlive(&frame)
}

// recordStart puts a task on disk before it starts, so that no later supervisor starts it again.
func (s *supervisor) recordStart(t *liveTask) error {
	s.mu.Lock()
	t.recorded = true
	record := t.Record()
	record.Namespace = t.namespace
	s.ledger.Put(record)
	s.mu.Unlock()
	if err := s.ledger.Sync(); err != nil {
		return driver.FileError("recording the task's start", err)
	}
	return nil
}

// announce passes on a task's latest report, unless the task has ended meanwhile.
// A task that is still waiting to start stays out of the ledger, so that the next supervisor may run it.
func (s *supervisor) announce(t *liveTask) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tasks[t.id] != t {
		return
	}
	if t.recorded {
		s.publish(t.Record())
	} else {
		s.report(t.Record().Report)
	}
}

// publish puts a record in the ledger and gives the agent its report. The caller holds mu.
func (s *supervisor) publish(r *ledger.Record) {
	s.ledger.Put(r)
	s.report(r.Report)
	s.syncWithin(syncDelay)
}

// report gives the agent a report, if that has anything to say. The caller holds mu.
func (s *supervisor) report(report structs.AllocationReport) {
	if report.StartedAt != 0 || report.Message != "" || report.End != nil {
		s.agent.tell(func(news *proto.News) { news.Reports = append(news.Reports, report) })
	}
}

// endWithoutTask publishes the end of an allocation that this supervisor does not run. The caller holds mu.
func (s *supervisor) endWithoutTask(report structs.AllocationReport, problem string) {
	report.Message = ""
	report.End = &structs.TaskEnd{At: structs.TimeOf(time.Now()), Error: problem}
	// Whoever reads the log is told why this fails.
	_ = panics.Catch(func() (err error) {
		report.End.LogTail, err = logs.ReadEnd(s.dir.Log(report.ID))
		return err
	})
	report.Containers = slices.Clone(report.Containers)
	for i := range report.Containers {
		if c := &report.Containers[i]; c.FinishedAt == 0 {
			c.FinishedAt, c.Detail = report.End.At, problem
		}
	}
	s.publish(&ledger.Record{Report: report})
	s.arrivals.Notify()
}

// decline gives back an allocation that no supervisor has started, and makes sure that none will. The caller holds mu.
func (s *supervisor) decline(id structs.AllocationID, reason string) {
	end := &structs.TaskEnd{At: structs.TimeOf(time.Now()), Error: reason, NeverStarted: true, Interrupted: true}
	s.publish(&ledger.Record{Report: structs.AllocationReport{ID: id, End: end}})
	s.arrivals.Notify()
}

// countLeased notes that a task comes or goes, and tells the agent if that changes whether renewals are wanted. The caller holds mu.
func (s *supervisor) countLeased(t *liveTask, change int) {
	if !t.HasLease() {
		return
	}
	before := s.wantsRenewals()
	s.leased += change
	if before != s.wantsRenewals() {
		s.agent.tell(func(news *proto.News) { news.WantsRenewals = new(!before) })
	}
}

// wantsRenewals assumes that any task of a predecessor's has a lease. The caller holds mu.
func (s *supervisor) wantsRenewals() bool { return s.leased > 0 || len(s.predecessors) > 0 }
