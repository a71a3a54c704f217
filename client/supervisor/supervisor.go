package supervisor

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/client/artifact"
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/rawexec"
	"github.com/weirflow/weir/client/driver/registry"
	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/client/task"
	"github.com/weirflow/weir/structs"
)

// DrainGrace is the most that a task gets between SIGTERM and SIGKILL when its node shuts down.
const DrainGrace = 3 * time.Second

// What a step is told when the node, and not the task, is the cause of its end.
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
	drivers *registry.Pool
	store   *artifact.Store
	runner  *task.Runner
	// finished is closed when there is nothing left to do.
	finished chan struct{}
	// sweepWanted says that some log may be beyond the retention.
	sweepWanted chan struct{}
	// takenOver deals with what the last supervisor left, once an agent has said which drivers there are.
	takenOver sync.Once
	// attaching lets one caller at a time become the agent. It is taken before mu.
	attaching sync.Mutex

	mu       sync.Mutex
	ledger   *ledger.Ledger
	syncSoon *time.Timer // nil while no sync is due
	// unsynced is set while the disk refuses the ledger.
	unsynced bool
	// retention is that of the last agent.
	retention proto.Retention
	tasks     map[structs.AllocationID]*liveTask
	// resuming are those of the tasks that were taken over, until the first agent is attached.
	resuming []*liveTask
	// leased counts the tasks that have a lease, or wait for one.
	leased int
	// arrivals tells readers of logs about new allocations.
	arrivals chans.Broadcast
	agent    *session // nil while no agent is attached
	departed *session // kept from the garbage collector, which would close it
	// status has the drivers of the last agent that gave it tasks.
	status proto.Status
	// predecessors finish the inherited allocations. turns are held for those under raw_exec.
	predecessors []*predecessor
	inherited    map[structs.AllocationID]*inherited
	turns        map[structs.AllocationID]*rawexec.Hold
	// chores counts the goroutines that must finish before this process may exit.
	chores int
	// draining is why no task may run any more, once that is so.
	draining   string
	terminated bool
}

func newSupervisor(options Options, launches int, logger hclog.Logger) (*supervisor, error) {
	dir := options.folder()
	reaper, err := process.NewReaper()
	if err != nil {
		return nil, err
	}
	s := &supervisor{
		options:     options,
		dir:         dir,
		logger:      logger,
		drivers:     registry.NewPool(dir, reaper),
		store:       artifact.Open(options.Dir),
		finished:    make(chan struct{}),
		sweepWanted: make(chan struct{}, 1),
		tasks:       map[structs.AllocationID]*liveTask{},
		turns:       map[structs.AllocationID]*rawexec.Hold{},
	}
	s.runner, err = task.NewRunner(dir, s.store, launches, logger)
	if err != nil {
		return nil, err
	}
	s.ledger, err = ledger.Open(dir.Journal(), !options.Ephemeral)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// publish journals a record and passes its report on. The caller holds mu.
func (s *supervisor) publish(r *ledger.Record) {
	s.ledger.Put(r)
	s.pass(r)
	s.syncLater(syncDelay)
}

// pass gives the agent a record's report, if there is anything in it to say. The caller holds mu.
func (s *supervisor) pass(r *ledger.Record) {
	if r != nil && (r.Report.StartedAt != 0 || r.Report.Message != "" || r.Report.End != nil) {
		s.tell(func(news *proto.News) { news.Reports = append(news.Reports, r.Report) })
	}
}

// endIdle ends an allocation that has no process. The caller holds mu.
func (s *supervisor) endIdle(report structs.AllocationReport, problem string) {
	report.Message, report.End = "", &structs.TaskEnd{At: structs.TimeOf(time.Now()), Error: problem}
	report.Containers = slices.Clone(report.Containers)
	for i := range report.Containers {
		if c := &report.Containers[i]; c.FinishedAt == 0 {
			c.FinishedAt, c.Detail = report.End.At, problem
		}
	}
	s.publish(&ledger.Record{Report: report})
	s.arrivals.Notify()
}

// chore runs work in the background, and keeps the process alive until it is done. The caller holds mu.
func (s *supervisor) chore(work func()) {
	s.chores++
	go func() {
		work()
		s.endChore()
	}()
}

func (s *supervisor) endChore() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.chores--
	s.finishIfIdle()
}

// finishIfIdle reports whether the process is about to exit. The caller holds mu.
func (s *supervisor) finishIfIdle() bool {
	if s.chores == 0 && (s.agent == nil || s.terminated) && !s.isFinished() && !s.staysForResults() {
		close(s.finished)
	}
	return s.isFinished()
}

func (s *supervisor) isFinished() bool { return chans.IsClosed(s.finished) }

// terminate ends every task and then the process, agent or no agent.
func (s *supervisor) terminate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.terminated = true
	s.drain(errTerminated, DrainGrace)
	s.finishIfIdle()
}

// close keeps mu for good, so that nothing starts while the process exits.
func (s *supervisor) close() error {
	s.mu.Lock()
	err := errors.Join(driver.Empty(s.dir.Run()), driver.Empty(s.dir.Tasks()), s.ledger.Close())
	if s.agent == nil {
		err = errors.Join(err, removeEphemeral(s.options))
	}
	return err
}
