package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/structs"
)

// resumption is what it takes to see a started container to its end. It is journalled, so it holds nothing secret.
type resumption struct {
	// Task has only what matters once the container runs.
	Task    *structs.Task
	Binds   []driver.Bind
	Exports []string
	// Boot tells whether the machine has restarted, after which the container's exit code is not the task's doing.
	Boot string
}

// canResume is false where carrying on would take a secret, or where a lease has killed the task with its supervisor.
func (t *task) canResume() bool {
	needsSecret := func(output structs.ArtifactOutput) bool { return len(output.Credentials) > 0 }
	_, reattaches := t.driver.Driver.(driver.Reattacher)
	return reattaches && len(t.spec.Containers) == 0 && t.spec.Lease == 0 &&
		!slices.ContainsFunc(t.spec.Artifacts, needsSecret) && (t.spec.Log == nil || !needsSecret(*t.spec.Log))
}

func newResumption(job *driver.Job) *resumption {
	whole := job.Task
	return &resumption{Binds: job.Binds, Exports: job.Exports, Boot: process.BootID(), Task: &structs.Task{
		Name:         whole.Name,
		Image:        whole.Image,
		Outputs:      whole.Outputs,
		WantsResult:  whole.WantsResult,
		Grace:        whole.Grace,
		Daemon:       whole.Daemon,
		ProgressFile: whole.ProgressFile,
		Artifacts:    whole.Artifacts,
		Log:          whole.Log,
	}}
}

// isResumable is false for a daemon that is not ready, since its probe is not kept.
func (r *record) isResumable() bool {
	return r.Resume != nil && r.Resume.Boot == process.BootID() && (!r.Resume.Task.Daemon || r.Report.Ready)
}

// hasOneContainer holds for every record with a resumption that a supervisor writes.
func (r *record) hasOneContainer() bool {
	task := r.Resume.Task
	return task != nil && !task.Set && task.Request == nil && len(task.Containers) == 0 && len(r.Trails) == 1
}

func resumedTask(r *record, given settings) *task {
	t := newTask(&structs.Allocation{ID: r.Report.ID, Task: r.Resume.Task}, &session{settings: given})
	t.resumed, t.main.marker = r.Resume, r.Trails[0].Marker
	t.bulletin = bulletin{report: r.Report, recorded: true, resumption: r.Resume}
	return t
}

// reattach finds a resumed task's container. The log is written anew from the engine's, as the old one may end anywhere.
func (s *supervisor) reattach(t *task, c *container) (driver.Process, *capture, error) {
	job := &driver.Job{ID: t.id, Task: t.spec, Hidden: t.hidden, Marker: c.marker, Binds: t.resumed.Binds, Exports: t.resumed.Exports}
	old := s.dir.Log(t.id)
	return s.connect(t, c, func(stdio driver.Stdio) (driver.Process, error) {
		// A stop must reach the container, and so does not interrupt this.
		sandbox, running, err := t.driver.Driver.(driver.Reattacher).Reattach(context.Background(), job, stdio, 0)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, errors.New(errSupervisorDied)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", errSupervisorDied, err)
		}
		c.sandbox = sandbox
		if err := driver.RemoveAll(old); err != nil {
			s.logger.Warn("cannot remove a log", "allocation", t.id, "error", err)
		}
		return running, nil
	})
}

// endResumed sees to it that nothing is left of a task that was taken over, even if its container was not found.
func (s *supervisor) endResumed(t *task, end *structs.TaskEnd) {
	t.files.used = true
	if end.ExitCode == nil {
		s.sweepContainers(t.choice.Images.Driver.(driver.Reattacher), t.main.marker)
	}
}
