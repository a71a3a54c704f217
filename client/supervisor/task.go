package supervisor

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/internal/redact"
	"github.com/weirflow/weir/client/logs"
	"github.com/weirflow/weir/structs"
)

// How long after a stop's grace a task's artifacts may still be saved. A node that is the cause has less time to spare.
const (
	savingAfterOrder = time.Minute
	savingAfterBlame = time.Second
)

// task is an allocation that has not ended.
type task struct {
	id       structs.AllocationID
	workflow structs.WorkflowID
	spec     *structs.Task
	settings
	// containers has the task's own first, if it has one. main is nil for a set that has no member of that name.
	containers []*container
	main       *container
	// ctx ends with the first order to stop, and saving some time after its grace.
	ctx, saving       context.Context
	cancel, endSaving context.CancelFunc
	printed           chans.Broadcast
	// lease is set before the first launch, if the task needs one.
	lease *lease
	// ended is closed once the end is journalled.
	ended chan struct{}

	// resumed is set if an earlier supervisor started it.
	resumed *resumption

	// These are set before any container is prepared.
	driver   driver.Instance
	files    *files
	log      *logs.Writer
	progress *progress
	// mask hides its secrets in its log, and in all that the node says of it.
	mask *redact.Mask
	// begin must have returned nil before anything is started.
	begin func() error
	// unready counts the containers that a daemon is waiting for.
	unready atomic.Int32

	bulletin

	mu     sync.Mutex
	killAt time.Time // zero until it is stopped
	// blame is why the node stopped it, if the servers did not.
	blame string
}

func newTask(allocation *structs.Allocation, agent *session) *task {
	t := &task{id: allocation.ID, workflow: allocation.Workflow, spec: allocation.Task, settings: agent.settings, ended: make(chan struct{})}
	t.report.ID = t.id
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.saving, t.endSaving = context.WithCancel(context.Background())
	t.addContainers()
	return t
}

// stop asks the task to end, and kills it after the grace. A second call can only bring that moment forward.
func (t *task) stop(blame string, grace time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	killAt := time.Now().Add(grace)
	if t.killAt.IsZero() {
		t.blame = blame
		t.cancel()
	} else if killAt.After(t.killAt) {
		return
	}
	t.killAt = killAt
	for _, c := range t.containers {
		c.stop(killAt)
	}
	patience := savingAfterOrder
	if blame != "" {
		patience = savingAfterBlame
	}
	time.AfterFunc(time.Until(killAt.Add(patience)), t.endSaving)
}

// fail stops the task for a fault of the node's, unless it has been stopped already.
func (t *task) fail(err error) {
	if t.ctx.Err() == nil {
		t.stop(err.Error(), t.spec.Grace)
	}
}

func (t *task) blamed() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.blame
}

// run takes a task from its order to its end.
func (s *supervisor) run(t *task) {
	defer t.endSaving()
	t.files, t.mask = s.filesOf(t.id), redact.NewMask(t.secrets())
	t.begin = sync.OnceValue(func() error { return s.recordIntent(t) })
	// After the report, which need not wait for files to be removed.
	defer s.removeFiles(t)

	carryOut := s.execute
	if t.spec.Request != nil {
		carryOut = s.request
	}
	end, err := carryOut(t)
	if err != nil {
		t.fail(err)
		end = &structs.TaskEnd{Error: t.blamed()}
	}
	if t.resumed != nil {
		s.endResumed(t, end)
	}
	t.maskEnd(end)
	end.At = now()
	// Before the report, so that no successor finds a daemon that seems to be still serving.
	t.cancel()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.announceEnd(t, end)
	delete(s.tasks, t.id)
	s.countLeased(t, -1)
	close(t.ended)
}

// execute runs a task's containers and collects what they leave. An error means that none was started.
func (s *supervisor) execute(t *task) (_ *structs.TaskEnd, err error) {
	all := containersOf(t.spec)
	if t.driver.Driver == nil {
		t.driver, err = t.choice.Pick(all)
		if err != nil {
			return nil, err
		}
	}
	hasImage := slices.ContainsFunc(all, func(c structs.Container) bool { return c.Task.Image != "" })
	s.mu.Lock()
	t.report.Driver, t.report.ImageIgnored = t.driver.Name, hasImage && t.driver.Runs == structs.HostPrograms
	s.mu.Unlock()
	if err := t.admit(); err != nil {
		return nil, err
	}
	if err := t.files.makeVolumes(t.spec.Volumes, t.consent); err != nil {
		return nil, err
	}
	if err := s.loadInputs(t); err != nil {
		return nil, err
	}
	t.progress, err = t.placeProgress()
	if err != nil {
		return nil, driver.FileError("preparing the task's files", err)
	}
	t.log = logs.NewWriter(s.dir.Log(t.id), func(err error) {
		if blame := logFailure(err); blame != "" {
			t.stop(blame, t.spec.Grace)
		}
		t.printed.Notify()
	})

	s.runContainers(t)

	end := t.verdict()
	end.Error = t.blamed()
	if err := t.log.Close(); err != nil {
		s.warn(t, "part of a log was lost", err)
		end.Error = cmp.Or(end.Error, logFailure(err))
	}
	logs.MarkEnded(s.dir.Log(t.id))
	if end.ExitCode != nil {
		s.gather(t, end)
	}
	return end, nil
}

// gather adds to an end what the containers have left.
func (s *supervisor) gather(t *task, end *structs.TaskEnd) {
	if *end.ExitCode != 0 && end.Detail == "" && t.ctx.Err() == nil {
		s.explainFailure(end)
	}
	var sandbox driver.Sandbox
	if t.main != nil && t.main.ran {
		sandbox = t.main.sandbox
		end.Result, end.ResultUncut, end.ResultHasGap = t.main.result, true, t.main.hasGap
		readOutputs(sandbox, t.spec.Outputs, end)
	} else {
		end.Outputs = noOutputs(t.spec.Outputs)
	}
	end.Artifacts = s.saveArtifacts(t, sandbox)
}

// recordIntent waits until the task may start, and sees to it that no later supervisor starts it again.
func (s *supervisor) recordIntent(t *task) error {
	if err := s.holdLease(t); err != nil {
		return err
	}
	s.mu.Lock()
	t.recorded = true
	s.ledger.commit(change{Put: t.record()})
	s.mu.Unlock()
	if err := s.ledger.sync(); err != nil {
		return driver.FileError("recording the task's start", err)
	}
	return nil
}

func (s *supervisor) removeFiles(t *task) {
	if t.main != nil {
		s.closeSandbox(t, t.main)
	}
	if err := t.files.remove(); err != nil {
		s.warn(t, "cannot remove a task's files", err)
	}
}
