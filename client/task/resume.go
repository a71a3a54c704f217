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

// SupervisorDied is the error of a task that no supervisor saw to its end.
const SupervisorDied = "the node's supervisor died, or the machine restarted, before the task ended"

// canResume is false where carrying on would take a secret, or where a lease has killed the task with its supervisor.
func (t *Task) canResume() bool {
	needsSecret := func(output structs.ArtifactOutput) bool { return len(output.Credentials) > 0 }
	_, reattaches := t.driver.Driver.(driver.Reattacher)
	return reattaches && len(t.spec.Containers) == 0 && t.spec.Lease == 0 &&
		!slices.ContainsFunc(t.spec.Artifacts, needsSecret) && (t.spec.Log == nil || !needsSecret(*t.spec.Log))
}

func newResumption(job *driver.Job) *ledger.Resumption {
	whole := job.Task
	return &ledger.Resumption{Binds: job.Binds, Exports: job.Exports, Boot: process.BootID(), Task: &structs.Task{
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

// reattach finds a resumed task's container. The log is written anew from the engine's, as the old one may end anywhere.
func (t *Task) reattach(c *container) (driver.Process, *capture, error) {
	job := &driver.Job{ID: t.id, Task: t.spec, Hidden: t.settings.Hidden, Marker: c.marker, Binds: t.resumed.Binds, Exports: t.resumed.Exports}
	old := t.runner.dir.Log(t.id)
	return t.connect(c, func(stdio driver.Stdio) (driver.Process, error) {
		// A stop must reach the container, and so does not interrupt this.
		sandbox, running, err := t.driver.Driver.(driver.Reattacher).Reattach(context.Background(), job, stdio, 0)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, errors.New(SupervisorDied)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", SupervisorDied, err)
		}
		c.sandbox = sandbox
		if err := driver.RemoveAll(old); err != nil {
			t.runner.logger.Warn("cannot remove a log", "allocation", t.id, "error", err)
		}
		return running, nil
	})
}
