package task

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/redact"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/structs"
)

// runContainer takes a container through its tries. Only main keeps its sandbox, for the outputs.
func (t *Task) runContainer(c *container) {
	defer close(c.done)
	for try := 1; ; try++ {
		err := t.try(c)
		if mistake, ok := errors.AsType[*driver.CommandError](err); ok && c.ctx.Err() == nil {
			c.state.ExitCode, c.state.Detail = new(driver.ExitCannotRun), mistake.Reason
		} else if err != nil {
			if c.ctx.Err() == nil {
				t.fail(c.fault(err))
			}
			if c.state.ExitCode == nil {
				c.state.Detail = "the task was stopped before it started"
			}
			break
		}
		if c.succeeded() || try >= c.Tries || pause.For(c.ctx, c.TryPause) != nil {
			break
		}
		t.closeSandbox(c)
	}
	if c != t.main {
		t.closeSandbox(c)
	}
	c.state.FinishedAt = now()
	if !c.isOwn() {
		t.reportContainer(c)
	}
}

// try runs a container once. An error means that it did not start.
func (t *Task) try(c *container) error {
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
	if t.lease != nil {
		t.tether(process, alive.Done())
	}
	c.ran = true
	if c.state.StartedAt == 0 {
		c.state.StartedAt = now()
		close(c.launched)
	}
	c.state.ExitCode, c.state.Detail = nil, ""
	t.reportContainer(c)
	t.progress.runsIn(c.sandbox)
	var probing sync.WaitGroup
	if t.spec.Daemon && c.Role != structs.ContainerInit {
		probing.Go(func() { t.awaitReadiness(alive, c, process) })
	}

	c.state.ExitCode = new(process.Wait())

	c.stopped = c.ctx.Err() != nil
	c.setProcess(nil)
	exited()
	probing.Wait()
	c.result = output.finish()
	if explainer, ok := process.(driver.Explainer); ok {
		c.state.Detail = explainer.Detail()
	}
	if remote, ok := process.(driver.Losable); ok {
		c.hasGap = remote.HasGap()
		if lost := remote.Lost(); lost != nil {
			t.fail(c.fault(lost))
		}
	}
	return nil
}

func (t *Task) start(c *container) (driver.Process, *capture, error) {
	if err := c.ctx.Err(); err != nil {
		return nil, nil, err
	}
	job, err := t.job(c)
	if err != nil {
		return nil, nil, err
	}
	// The journal would get the paths of the binds, and a subPathExpr can put a secret in one.
	resumable := t.canResume() && !slices.ContainsFunc(c.Task.VolumeMounts, func(m structs.VolumeMount) bool { return t.mask.Text(m.SubPath) != m.SubPath })
	if resumable {
		job.Secrets = t.secrets()
	}
	sandbox, err := t.driver.Prepare(c.ctx, job)
	if err != nil {
		return nil, nil, err
	}
	c.sandbox = sandbox
	if resumable {
		t.mu.Lock()
		t.resumption = newResumption(job)
		t.mu.Unlock()
	}
	if err := t.begin(); err != nil {
		return nil, nil, err
	}
	defer t.sayOf(c, "") // whatever the driver waited for is over
	return t.launch(c)
}

// job is what the driver needs for one try of a container.
func (t *Task) job(c *container) (*driver.Job, error) {
	spec := *c.Task
	spec.Name, spec.Grace = cmp.Or(spec.Name, t.spec.Name), t.spec.Grace
	job := &driver.Job{
		ID:        t.id,
		Workflow:  t.workflow,
		Task:      &spec,
		Daemon:    t.spec.Daemon && c.Role != structs.ContainerInit,
		Path:      driver.Getenv(t.settings.Env, "PATH"),
		Hidden:    t.settings.Hidden,
		Marker:    c.marker,
		Container: c.Name,
		Shared:    len(t.containers) > 1,
		Tell:      func(message string) { t.sayOf(c, message) },
		Note:      func(note string) { t.note(c.about(note)) },
	}
	var err error
	job.Binds, err = t.files.volumeBinds(spec.VolumeMounts, t.driver.Engine)
	if err != nil {
		return nil, err
	}
	for _, input := range t.files.inputs {
		if c == t.main || (c.Mirrors && !slices.ContainsFunc(job.Binds, func(own driver.Bind) bool { return own.Path == input.Path })) {
			job.Binds = append(job.Binds, input)
		}
	}
	if c == t.main {
		spec.Outputs = t.spec.Outputs
		for _, output := range t.spec.Artifacts {
			job.Exports = append(job.Exports, output.Path)
		}
	}
	t.progress.addTo(job)
	sortBinds(job.Binds)
	return job, cmp.Or(t.checkVariables(spec.Env), t.offloadArguments(job))
}

func (t *Task) launch(c *container) (driver.Process, *capture, error) {
	// The bound is on forks. An engine that is slow to answer must not hold those up.
	if !t.driver.UsesEngine() {
		t.runner.queued.Add(1)
		t.runner.launches <- struct{}{}
		t.runner.queued.Add(-1)
		defer func() { <-t.runner.launches }()
	}
	if t.lease != nil {
		t.runner.leases.enforce(t) // the sync may have taken long
	}
	if err := c.ctx.Err(); err != nil {
		return nil, nil, err
	}
	return t.connect(c, c.sandbox.Start)
}

// connect gives a process its streams, and starts copying them to the log.
func (t *Task) connect(c *container, start func(driver.Stdio) (driver.Process, error)) (driver.Process, *capture, error) {
	label := ""
	if c != t.main {
		label = "[" + c.Name + "] "
	}
	output, err := newCapture(t.log.Source(label), c == t.main && t.spec.WantsResult)
	if err != nil {
		return nil, nil, err
	}
	process, err := start(driver.Stdio{In: t.runner.devNull, Out: output.stdout.write, Err: output.stderr.write})
	if keeper, ok := c.sandbox.(driver.SecretKeeper); ok && t.resumed != nil {
		t.mask = redact.NewMask(keeper.Secrets())
	}
	output.begin(t.mask)
	if err != nil {
		output.finish()
		return nil, nil, err
	}
	return process, output, nil
}

func (t *Task) closeSandbox(c *container) {
	if c.sandbox == nil {
		return
	}
	if err := c.sandbox.Close(); err != nil {
		t.warn("cannot remove a task's files", err)
	}
	c.sandbox = nil
}
