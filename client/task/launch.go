package task

import (
	"context"
	"errors"
	"sync"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/client/internal/redact"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/structs"
)

// runContainer takes a container through its tries. Only main keeps its sandbox afterwards, for the outputs.
func (t *Task) runContainer(c *container) {
	defer close(c.done)
	t.guard(func() { t.runTries(c) })
	if t.hasCrashed() {
		t.killRemains(c)
	} else if c != t.main {
		t.closeSandbox(c)
	}
	c.state.FinishedAt = now()
	if !c.isOwn() {
		t.guard(func() { t.reportContainer(c) })
	}
}

func (t *Task) runTries(c *container) {
	for try := 1; ; try++ {
		err := t.runOnce(c)
		// A command that cannot be run is the task's own failure, and may be tried again. Any other error ends the whole task.
		if mistake, ok := errors.AsType[*driver.CommandError](err); ok && c.ctx.Err() == nil {
			c.state.ExitCode, c.state.Detail = new(driver.ExitCannotRun), mistake.Reason
		} else if err != nil {
			if c.ctx.Err() == nil {
				t.fail(c.errorAbout(err))
			}
			if c.state.ExitCode == nil {
				c.state.Detail = "the task was stopped before it started"
			}
			break
		}
		if c.succeeded() || try >= c.Tries {
			break
		}
		if err := pause.For(c.ctx, c.TryPause); err != nil {
			break
		}
		t.closeSandbox(c)
	}
}

// runOnce starts a container and waits for its process to end. An error means that it did not start.
func (t *Task) runOnce(c *container) error {
	c.ran = false
	start := t.start
	if t.resumed != nil {
		start = t.reattach
	}
	process, output, err := start(c)
	if err != nil {
		return err
	}
	c.setProcess(process)
	alive, exited := context.WithCancel(context.Background())
	defer exited()
	if t.HasLease() {
		t.tether(alive, process)
	}
	c.ran = true
	if c.state.StartedAt == 0 {
		c.state.StartedAt = now()
		close(c.started)
	}
	c.state.ExitCode, c.state.Detail = nil, ""
	t.reportContainer(c)
	t.progress.setSandbox(c.sandbox)
	var probing sync.WaitGroup
	if t.spec.Daemon && c.Role != structs.ContainerInit {
		probing.Go(t.guarded(func() { t.awaitReadiness(alive, c, process) }))
	}

	c.state.ExitCode = new(process.Wait())

	c.stopped = c.ctx.Err() != nil
	c.setProcess(nil)
	exited()
	probing.Wait()
	c.result = output.finish()
	if explainer, ok := process.(driver.Explainer); ok {
		end := explainer.Explain()
		c.state.Detail, c.hasGap = end.Detail, end.HasGap
		if end.Lost != nil {
			t.fail(c.errorAbout(end.Lost))
		}
	}
	if c.state.Detail == "" && t.wasOOMKilled(c) {
		c.state.Detail = "OOMKilled"
	}
	return nil
}

// start has the driver prepare a sandbox, waits until the task may start, and starts the container's process.
func (t *Task) start(c *container) (driver.Process, *capture, error) {
	if err := c.ctx.Err(); err != nil {
		return nil, nil, err
	}
	job, err := t.newJob(c)
	if err != nil {
		return nil, nil, err
	}
	resumable := t.canResume(c)
	if resumable {
		job.Secrets = t.secrets()
	}
	sandbox, err := t.driver.Prepare(c.ctx, job)
	if err != nil {
		return nil, nil, err
	}
	c.sandbox = sandbox
	if resumable {
		t.setResumption(job)
	}
	if err := t.mayStart(); err != nil {
		return nil, nil, err
	}
	defer t.reportWait(c, "") // Whatever the driver waited for is over.

	// Only forks are bounded, since an engine that is slow to answer must not hold those up.
	if r := t.runner; !t.driver.UsesEngine() {
		r.queued.Add(1)
		r.launches <- struct{}{}
		r.queued.Add(-1)
		defer func() { <-r.launches }()
	}
	if t.HasLease() {
		t.enforceLease() // It may have lapsed during the waits above.
	}
	if err := c.ctx.Err(); err != nil {
		return nil, nil, err
	}
	return t.startCaptured(c, func(stdio driver.Stdio) (driver.Process, error) { return t.launch(sandbox, stdio) })
}

// startCaptured gives a process its streams, and starts copying them to the log.
func (t *Task) startCaptured(c *container, start func(driver.Stdio) (driver.Process, error)) (driver.Process, *capture, error) {
	label := ""
	if c != t.main {
		label = "[" + c.Name + "] "
	}
	output, err := newCapture(t.log.Source(label), c == t.main && t.spec.WantsResult)
	if err != nil {
		return nil, nil, err
	}
	process, err := start(driver.Stdio{In: t.runner.devNull, Out: output.stdout.write, Err: output.stderr.write})
	// The ledger has no secrets, so a resumed task gets them back from its sandbox.
	if holder, ok := c.sandbox.(driver.SecretHolder); ok && t.resumed != nil {
		t.mask = redact.NewMask(holder.Secrets())
	}
	output.begin(t.mask, t.guarded)
	if err != nil {
		output.finish()
		return nil, nil, err
	}
	return process, output, nil
}

func (t *Task) closeSandbox(c *container) {
	if c.sandbox != nil {
		t.warnIf(panics.Catch(c.sandbox.Close), "cannot remove a task's files")
		c.sandbox = nil
	}
}
