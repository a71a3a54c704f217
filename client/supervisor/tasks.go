package supervisor

import (
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/client/task"
	"github.com/weirflow/weir/structs"
)

// liveTask is one of this supervisor's own tasks, from its order until its end is in the ledger.
type liveTask struct {
	*task.Task
	id structs.AllocationID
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

// run runs a task, and keeps the ledger and the agent informed of it.
func (s *supervisor) run(t *liveTask) {
	defer t.Close()
	last := t.Run(task.Hooks{
		Starting: func() error { return s.recordStart(t) },
		Changed: func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.tasks[t.id] == t {
				s.announce(t)
			}
		},
	})
	// A resumed task that has no exit code could not be reattached, and may have left its container behind.
	if t.engine != nil && last.End.ExitCode == nil {
		s.sweepContainers(t.engine, t)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.publish(&ledger.Record{Report: last})
	delete(s.tasks, t.id)
	s.countLeased(t, -1)
	close(t.ended)
}

// recordStart puts a task on disk before it starts, so that no later supervisor starts it again.
func (s *supervisor) recordStart(t *liveTask) error {
	s.mu.Lock()
	t.recorded = true
	s.ledger.Put(t.Record())
	s.mu.Unlock()
	if err := s.ledger.Sync(); err != nil {
		return driver.FileError("recording the task's start", err)
	}
	return nil
}

// announce gives the agent a live task's latest report. The caller holds mu.
func (s *supervisor) announce(t *liveTask) {
	if t.recorded {
		s.publish(t.Record())
	} else {
		s.pass(t.Record())
	}
}

// countLeased notes that a task comes or goes, and tells the agent if that changes whether renewals are wanted. The caller holds mu.
func (s *supervisor) countLeased(t *liveTask, change int) {
	if !t.HasLease() {
		return
	}
	before := s.wantsRenewals()
	s.leased += change
	if before != s.wantsRenewals() {
		s.tell(func(news *proto.News) { news.WantsRenewals = new(!before) })
	}
}

// wantsRenewals assumes that any task of a predecessor's has a lease. The caller holds mu.
func (s *supervisor) wantsRenewals() bool { return s.leased > 0 || len(s.predecessors) > 0 }
