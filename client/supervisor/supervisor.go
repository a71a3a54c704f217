// Package supervisor is the process that owns a node's tasks, so that they outlive the agent.
//
// The supervisor is the agent's own binary, run again in a session of its own. The agent only relays orders and reports,
// and any order may be given twice. So the agent can be killed at any instant: the next one gives the open orders again,
// and hears every report that the servers have not confirmed.
//
// The supervisor exits when it has no agent, no task and no result that the disk has refused. If it is killed, the tasks
// that its ledger shows as unfinished are killed too, and the next one reports them as errors, since it cannot know
// how far they got. Only a container that an engine runs can be resumed.
//
// Start reading at connect.go, where an agent finds or starts its supervisor, and go on to main.go, session.go and orders.go.
// predecessor.go covers upgrades. Package proto has the messages, ledger the memory of allocations, and task runs one task.
package supervisor

import (
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/client/artifact"
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/registry"
	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/client/task"
	"github.com/weirflow/weir/structs"
)

// DrainGrace is the most that a task gets between SIGTERM and SIGKILL when its node shuts down.
const DrainGrace = 3 * time.Second

const (
	// syncDelay is how long a result may wait to share the sync of some task's start.
	syncDelay = 100 * time.Millisecond
	// syncRetry is the pause before another try, when the disk has refused the ledger.
	syncRetry = time.Second
)

// A step is told one of these when the node, and not the task, is the cause of its end.
const (
	errAgentShutDown = "the agent shut down"
	errTerminated    = "the node's supervisor was told to exit"
	errNoRecord      = "the task was lost: it had started, but the node has no record of it"
	errRestored      = "the task was lost: it came back with a backup and may have run since, but the node has no record of it"
	errForgotten     = "the task's result was lost: the node delivered it, and the servers have since gone back to an earlier state"
)

type supervisor struct {
	options Options
	dir     datadir.Slot
	logger  hclog.Logger
	// These have locks of their own, and never call back while they hold them.
	drivers *registry.Pool
	store   *artifact.Store
	runner  *task.Runner
	ledger  *ledger.Ledger
	// arrivals wakes the readers of logs whose allocations the node has not heard of yet.
	arrivals chans.Broadcast
	// finished is closed when the process is to exit.
	finished chan struct{}
	// recovered runs recoverTasks for the first agent, whose hello says which drivers there are.
	recovered sync.Once
	// attaching lets one caller at a time become the agent. It is taken before mu.
	attaching sync.Mutex

	// mu guards the rest, and makes each batch of orders one step.
	mu     sync.Mutex
	status proto.Status
	// agent is nil while none is attached. departed keeps the last one's socket from the garbage collector, which would close it.
	agent, departed *session
	tasks           map[structs.AllocationID]*liveTask
	// resuming are the recovered tasks, which run once the first agent is attached.
	resuming []*liveTask
	// leased counts the tasks that have a lease, or wait for one.
	leased int
	// predecessors are the supervisors of earlier binaries, and inherited the allocations that they have yet to finish.
	// turns keep new raw_exec tasks away from the host paths that inherited ones use.
	predecessors []*predecessor
	inherited    map[structs.AllocationID]*inherited
	turns        map[structs.AllocationID]*driver.Turn
	// syncDue is set while a sync is scheduled, and syncFailing while the disk refuses the ledger.
	syncDue, syncFailing bool
	// notesDue is set while a call of sendNotes is scheduled. listed are the notes that the agent has answered last, at listedAt.
	notesDue bool
	listed   []ledger.Note
	listedAt time.Time
	// flushing is set while the agent waits for the last note.
	flushing bool
	// busy counts the work that must finish before the process may exit.
	busy int
	// draining, once set, is why no task may run any more. terminated is set once a signal has told the process to exit.
	draining   string
	terminated bool
}

// inBackground runs work without mu, and keeps the process alive until it is done. The caller holds mu.
func (s *supervisor) inBackground(work func()) {
	s.busy++
	go func() {
		work()
		s.endWork()
	}()
}

func (s *supervisor) endWork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busy--
	s.finishIfIdle()
}

// finishIfIdle lets the process exit if it has nothing left to do. The caller holds mu.
func (s *supervisor) finishIfIdle() {
	if s.busy > 0 || (s.agent != nil && !s.terminated) || chans.IsClosed(s.finished) {
		return
	}
	// An exit would lose the results that the disk has refused.
	if s.draining == "" && s.ledger.IsFailing() && len(s.ledger.Unconfirmed()) > 0 {
		s.syncWithin(syncRetry)
		return
	}
	close(s.finished)
}

// terminate ends every task and then the process, even if an agent is attached.
func (s *supervisor) terminate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.terminated = true
	s.drain(errTerminated, DrainGrace)
	s.finishIfIdle()
}

// syncWithin schedules a sync of the ledger, unless one is due already. The caller holds mu.
func (s *supervisor) syncWithin(delay time.Duration) {
	if !s.syncDue {
		s.syncDue = true
		time.AfterFunc(delay, s.syncLedger)
	}
}

// syncLedger puts the ledger on disk, and schedules another try if that fails.
func (s *supervisor) syncLedger() {
	s.mu.Lock()
	s.syncDue = false
	s.ledger.Repair()
	s.mu.Unlock()
	err := s.ledger.Sync()

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		if !s.syncFailing {
			s.logger.Error("cannot keep results on disk; retrying", "error", err)
		}
		s.syncWithin(syncRetry)
	}
	s.syncFailing = err != nil
	s.finishIfIdle()
}

// warnIf logs a failure that the supervisor can carry on after.
func (s *supervisor) warnIf(err error, message string, fields ...any) {
	if err != nil {
		s.logger.Warn(message, append(fields, "error", err)...)
	}
}
