// Package task runs one task on a node: it prepares the volumes and inputs, runs the containers under a driver,
// keeps their log and collects their outputs. It knows nothing of agents, orders or other tasks.
//
// A Runner makes tasks. Start reading at Task.Run, and follow execute into containers.go and launch.go.
package task

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/client/internal/redact"
	"github.com/weirflow/weir/client/logs"
	"github.com/weirflow/weir/client/network"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// These say how long after a stop's grace a task's artifacts may still be saved. A node that aborts a task has less time to spare.
const (
	savingAfterStop  = time.Minute
	savingAfterAbort = time.Second
)

// Task is an allocation that has not ended. Its exported methods are safe for concurrent use.
type Task struct {
	id       structs.AllocationID
	workflow structs.WorkflowID
	spec     *structs.Task
	// ports are what it takes of the host's network, its own first.
	ports    []structs.Ports
	runner   *Runner
	settings *Settings
	files    *files
	// containers has the task's own first, if it has one. main is nil for a set that has no member of that name.
	containers []*container
	main       *container
	// nearDaemon is set if the task was given the address of a daemon on this node. network is then set if it runs the host's programs, and needs one to get there.
	nearDaemon bool
	network    *network.Network
	// resumed is set if an earlier supervisor started the task.
	resumed *ledger.Resumption
	// mayDecline and admission belong to awaitMemory.
	mayDecline bool
	admission  admission
	// ctx is cancelled by the first stop, and saveCtx some time after that stop's grace.
	ctx, saveCtx       context.Context
	cancel, cancelSave context.CancelFunc
	logGrown           chans.Broadcast
	// finished is closed when Run returns.
	finished chan struct{}
	// unready counts the containers that a daemon is waiting for.
	unready atomic.Int32
	// launches counts the processes and requests that may have begun.
	launches atomic.Int32

	// Run sets these before any container is prepared.
	hooks    Hooks
	driver   driver.Instance
	log      *logs.Writer
	progress *progress
	// mask hides the task's secrets in its log, and in all that the node says of it.
	mask *redact.Mask
	// mayStart waits until the task may start. Every container calls it, and the first call does the work.
	mayStart func() error

	mu sync.Mutex
	// The report's slices are replaced and never changed, as copies of it are on their way to the agent.
	report structs.AllocationReport
	// resumption is set once a later supervisor could resume the task.
	resumption *ledger.Resumption
	// announcer calls the Changed hook at announceAt, which is zero while no call is due.
	announcer  *time.Timer
	announceAt time.Time
	// killAt is zero until the task is stopped, and cause says why.
	killAt time.Time
	cause  cause
	// bug is the first panic in the task's work.
	bug error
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
	defer t.cancelSave()
	// A driver takes a daemon to be running until its context ends, so that must end before the task's end is reported.
	defer t.cancel()
	defer t.releaseMemory()
	t.hooks = hooks
	t.mayStart = sync.OnceValue(func() error {
		if err := t.awaitMemory(); err != nil {
			return err
		}
		if err := t.acquireLease(); err != nil {
			return err
		}
		if err := hooks.Starting(); err != nil {
			return driver.NodeFault(err)
		}
		return nil
	})

	end := &structs.TaskEnd{}
	t.guard(func() { end = t.perform() })
	t.assignBlame(end)
	return t.lastReport(end)
}

// perform does the task's work, and returns its end.
func (t *Task) perform() *structs.TaskEnd {
	t.mask = redact.NewMask(t.secrets())
	perform := t.execute
	if t.spec.Request != nil {
		perform = t.sendRequest
	}
	end, err := perform()
	if err != nil {
		t.fail(err)
		end = &structs.TaskEnd{Error: t.stopCause()}
	}
	return end
}

// execute runs the task's containers and collects what they leave. An error means that none was started.
func (t *Task) execute() (*structs.TaskEnd, error) {
	if err := t.prepare(); err != nil {
		return nil, err
	}
	releasePorts, err := t.takePorts()
	if err != nil {
		return nil, err
	}
	defer releasePorts()
	dir := t.runner.dir.Log(t.id)
	log := logs.NewWriter(dir, func(err error) {
		if text := ifDiskFull("writing the task's log", err); text != "" {
			t.stop(cause{text, onNode}, t.spec.Grace)
		}
		t.logGrown.Notify()
	})
	t.mu.Lock()
	t.log = log
	t.mu.Unlock()

	t.guard(t.runContainers)

	end := t.outcome()
	end.Error = t.stopCause()
	err = t.log.Close()
	t.warnIf(err, "part of a log was lost")
	end.Error = cmp.Or(end.Error, ifDiskFull("writing the task's log", err))
	if end.ExitCode != nil && !t.hasCrashed() {
		t.collectOutputs(end)
	}
	return end, nil
}

// prepare picks the driver, checks the task, and makes the files that its containers share.
func (t *Task) prepare() (err error) {
	all := containersOf(t.spec)
	if t.driver.Driver == nil {
		if t.driver, err = t.settings.Drivers.Pick(all); err != nil {
			return err
		}
	}
	hasImage := slices.ContainsFunc(all, func(c structs.Container) bool { return c.Task.Image != "" })
	t.mu.Lock()
	t.report.Driver = t.driver.Name
	t.report.ImageIgnored = hasImage && t.driver.Runs == structs.HostPrograms
	t.mu.Unlock()
	if err := t.check(); err != nil {
		return err
	}
	volumes := t.volumes()
	if err := t.makeMemoryVolumes(volumes); err != nil {
		return err
	}
	if err := t.files.makeVolumes(volumes, t.settings.Consent.HostPaths); err != nil {
		return err
	}
	if err := t.loadInputs(); err != nil {
		return err
	}
	if t.progress, err = t.placeProgress(); err != nil {
		return driver.FileError("preparing the task's files", err)
	}
	return nil
}

// Close removes the task's files. It is apart from Run so that the last report need not wait for it.
func (t *Task) Close() {
	if t.main != nil {
		t.closeSandbox(t.main)
	}
	t.warnIf(panics.Catch(t.files.remove), "cannot remove a task's files")
}

// HasMarker reports whether the marker is that of one of the task's containers.
func (t *Task) HasMarker(marker string) bool {
	return slices.ContainsFunc(t.containers, func(c *container) bool { return c.marker == marker })
}

// LogGrown returns a channel that is closed when the task's log next grows.
func (t *Task) LogGrown() <-chan struct{} { return t.logGrown.Next() }

// UnfinishedLines returns the lines that have waited a while for their newlines.
func (t *Task) UnfinishedLines() []msg.LogLine {
	t.mu.Lock()
	log := t.log
	t.mu.Unlock()
	if log == nil {
		return nil
	}
	return log.Unfinished()
}

// Stop ends the task on the servers' order, with its full grace.
func (t *Task) Stop() { t.stop(cause{blame: onPurpose}, t.spec.Grace) }

// Abort ends the task because its node shuts down, within the given grace or the task's own, whichever is shorter.
func (t *Task) Abort(reason string, grace time.Duration) {
	t.stop(cause{reason, onPurpose}, min(grace, t.spec.Grace))
}

// fail aborts the task, unless it has been stopped already.
func (t *Task) fail(err error) {
	if _, panicked := errors.AsType[*panics.Error](err); panicked {
		t.crash(err)
	} else if t.ctx.Err() == nil {
		t.stop(cause{err.Error(), t.blameFor(err)}, t.spec.Grace)
	}
}

// stop asks the task to end, and kills it after the grace. A second call can only bring that moment forward.
func (t *Task) stop(why cause, grace time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	killAt := time.Now().Add(grace)
	if t.killAt.IsZero() {
		t.cause = why
		t.cancel()
	} else if killAt.After(t.killAt) {
		return
	}
	t.killAt = killAt
	for _, c := range t.containers {
		c.stop(killAt)
	}
	saving := savingAfterStop
	if why.text != "" {
		saving = savingAfterAbort
	}
	time.AfterFunc(time.Until(killAt.Add(saving)), t.cancelSave)
}

func (t *Task) stopCause() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.cause.text
}

func now() structs.Time { return structs.TimeOf(time.Now()) }
