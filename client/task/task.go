package task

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
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/structs"
)

// How long after a stop's grace a task's artifacts may still be saved. A node that is the cause has less time to spare.
const (
	savingAfterOrder = time.Minute
	savingAfterBlame = time.Second
)

// Task is an allocation that has not ended.
type Task struct {
	id       structs.AllocationID
	workflow structs.WorkflowID
	spec     *structs.Task
	runner   *Runner
	settings *Settings
	hooks    Hooks
	// containers has the task's own first, if it has one. main is nil for a set that has no member of that name.
	containers []*container
	main       *container
	// ctx ends with the first order to stop, and saving some time after its grace.
	ctx, saving       context.Context
	cancel, endSaving context.CancelFunc
	printed           chans.Broadcast
	// lease is set before the first launch, if the task needs one.
	lease *lease
	// finished is closed when Run returns.
	finished chan struct{}

	// resumed is set if an earlier supervisor started it.
	resumed *ledger.Resumption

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

// Hooks are how a running task reaches its owner. The task holds no lock while it calls them.
type Hooks struct {
	// Starting is called once, before any process starts. It must make sure that no later supervisor starts the task again.
	Starting func() error
	// Changed says that Record has news. A late call may come after Run has returned.
	Changed func()
}

// Run takes the task from its order to its end, and returns its last report. The caller must call Close afterwards.
func (t *Task) Run(hooks Hooks) structs.AllocationReport {
	defer close(t.finished)
	defer t.endSaving()
	// The task is cancelled before its end is reported, so that no later task finds a daemon that seems to be still serving.
	defer t.cancel()
	t.hooks = hooks
	t.mask = redact.NewMask(t.secrets())
	t.begin = sync.OnceValue(func() error {
		if err := t.holdLease(); err != nil {
			return err
		}
		return hooks.Starting()
	})

	perform := t.execute
	if t.spec.Request != nil {
		perform = t.request
	}
	end, err := perform()
	if err != nil {
		t.fail(err)
		end = &structs.TaskEnd{Error: t.blamed()}
	}
	t.maskEnd(end)
	end.At = now()

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.announcer != nil {
		t.announcer.Stop()
	}
	last := t.report
	last.Message, last.End = "", end
	return last
}

// Close removes the task's files. It is apart from Run so that the report need not wait for it.
func (t *Task) Close() {
	if t.main != nil {
		t.closeSandbox(t.main)
	}
	if err := t.files.remove(); err != nil {
		t.warn("cannot remove a task's files", err)
	}
}

// Record returns the live task's report, with what a later supervisor would need to find its processes.
func (t *Task) Record() *ledger.Record {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := &ledger.Record{Report: t.report, Resume: t.resumption}
	for _, c := range t.containers {
		r.Trails = append(r.Trails, c.trail())
	}
	return r
}

// HasLease reports whether the task may run only while the servers confirm its node's heartbeats.
func (t *Task) HasLease() bool { return t.spec.Lease != 0 }

// HasMarker reports whether the marker is that of one of the task's containers.
func (t *Task) HasMarker(marker string) bool {
	return slices.ContainsFunc(t.containers, func(c *container) bool { return c.marker == marker })
}

// LogGrown returns a channel that is closed when the task's log next grows.
func (t *Task) LogGrown() <-chan struct{} { return t.printed.Next() }

// Stop ends the task on the servers' order, with its full grace.
func (t *Task) Stop() { t.stop("", t.spec.Grace) }

// Abort ends the task with an error that is the node's doing, within the given grace or the task's own, whichever is shorter.
func (t *Task) Abort(cause string, grace time.Duration) { t.stop(cause, min(grace, t.spec.Grace)) }

// stop asks the task to end, and kills it after the grace. A second call can only bring that moment forward.
func (t *Task) stop(blame string, grace time.Duration) {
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
func (t *Task) fail(err error) {
	if t.ctx.Err() == nil {
		t.stop(err.Error(), t.spec.Grace)
	}
}

func (t *Task) blamed() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.blame
}

// execute runs a task's containers and collects what they leave. An error means that none was started.
func (t *Task) execute() (_ *structs.TaskEnd, err error) {
	all := containersOf(t.spec)
	if t.driver.Driver == nil {
		t.driver, err = t.settings.Drivers.Pick(all)
		if err != nil {
			return nil, err
		}
	}
	hasImage := slices.ContainsFunc(all, func(c structs.Container) bool { return c.Task.Image != "" })
	t.mu.Lock()
	t.report.Driver, t.report.ImageIgnored = t.driver.Name, hasImage && t.driver.Runs == structs.HostPrograms
	t.mu.Unlock()
	if err := t.admit(); err != nil {
		return nil, err
	}
	if err := t.files.makeVolumes(t.spec.Volumes, t.settings); err != nil {
		return nil, err
	}
	if err := t.loadInputs(); err != nil {
		return nil, err
	}
	t.progress, err = t.placeProgress()
	if err != nil {
		return nil, driver.FileError("preparing the task's files", err)
	}
	t.log = logs.NewWriter(t.runner.dir.Log(t.id), func(err error) {
		if blame := logFailure(err); blame != "" {
			t.stop(blame, t.spec.Grace)
		}
		t.printed.Notify()
	})

	t.runContainers()

	end := t.verdict()
	end.Error = t.blamed()
	if err := t.log.Close(); err != nil {
		t.warn("part of a log was lost", err)
		end.Error = cmp.Or(end.Error, logFailure(err))
	}
	logs.MarkEnded(t.runner.dir.Log(t.id))
	if end.ExitCode != nil {
		t.gather(end)
	}
	return end, nil
}

// gather adds to an end what the containers have left.
func (t *Task) gather(end *structs.TaskEnd) {
	if *end.ExitCode != 0 && end.Detail == "" && t.ctx.Err() == nil {
		t.explainFailure(end)
	}
	var sandbox driver.Sandbox
	if t.main != nil && t.main.ran {
		sandbox = t.main.sandbox
		end.Result, end.ResultUncut, end.ResultHasGap = t.main.result, true, t.main.hasGap
		readOutputs(sandbox, t.spec.Outputs, end)
	} else {
		end.Outputs = noOutputs(t.spec.Outputs)
	}
	end.Artifacts = t.saveArtifacts(sandbox)
}

func now() structs.Time { return structs.TimeOf(time.Now()) }
