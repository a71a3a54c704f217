package task

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/structs"
)

// A container that an engine runs outlives a supervisor that is killed, and the next one can see it to its end.

// SupervisorDied is the error of a task that no supervisor saw to its end.
const SupervisorDied = "the node's supervisor died, or the machine restarted, before the task ended"

// canResume is false if the ledger would have to hold a secret, or if a lease would kill the task with its supervisor.
func (t *Task) canResume(c *container) bool {
	_, reattaches := t.driver.Driver.(driver.Reattacher)
	// The ledger gets the paths of the binds, and a subPathExpr can put a secret in one.
	hasSecret := func(mount structs.VolumeMount) bool { return t.mask.Text(mount.SubPath) != mount.SubPath }
	return reattaches && len(t.spec.Containers) == 0 && !t.HasLease() &&
		len(t.outputCredentials()) == 0 && !slices.ContainsFunc(c.Task.VolumeMounts, hasSecret)
}

// setResumption adds to the task's record the parts of its job that still matter once the container runs.
func (t *Task) setResumption(job *driver.Job) {
	resumption := &ledger.Resumption{Binds: job.Binds, Exports: job.Exports, Boot: process.BootID(), Task: &structs.Task{
		Name:         job.Task.Name,
		Image:        job.Task.Image,
		Outputs:      job.Task.Outputs,
		WantsResult:  job.Task.WantsResult,
		Grace:        job.Task.Grace,
		Daemon:       job.Task.Daemon,
		ProgressFile: job.Task.ProgressFile,
		Artifacts:    job.Task.Artifacts,
		Log:          job.Task.Log,
	}}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.resumption = resumption
}

// Resume returns a task whose Run picks up the container that an earlier supervisor started. The record must be resumable.
func (r *Runner) Resume(left *ledger.Record, settings *Settings) *Task {
	t := r.New(&structs.Allocation{ID: left.Report.ID, Task: left.Resume.Task}, settings)
	t.resumed, t.resumption = left.Resume, left.Resume
	t.report = left.Report
	t.main.marker = left.Containers[0].Marker
	t.files.used = true
	return t
}

// reattach finds a resumed task's container. The log is written anew from the engine's, since the old one may end anywhere.
func (t *Task) reattach(c *container) (driver.Process, *capture, error) {
	job := &driver.Job{ID: t.id, Task: t.spec, Hidden: t.settings.Hidden, Marker: c.marker, Binds: t.resumed.Binds, Exports: t.resumed.Exports}
	return t.startCaptured(c, func(stdio driver.Stdio) (driver.Process, error) {
		// A stop does not interrupt this, because the stop must reach the container.
		sandbox, running, err := t.driver.Driver.(driver.Reattacher).Reattach(context.Background(), job, stdio)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, errors.New(SupervisorDied)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", SupervisorDied, err)
		}
		c.sandbox = sandbox
		t.warnIf(driver.RemoveAll(t.runner.dir.Log(t.id)), "cannot remove a log")
		return running, nil
	})
}
