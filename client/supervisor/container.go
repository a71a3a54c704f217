package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// exitCannotRun is Argo's exit code for a command that could not be run.
const exitCannotRun = 64

// container is one of a task's containers. The task's own has no name and no role.
type container struct {
	structs.Container
	marker string
	// ctx ends when it is stopped.
	ctx    context.Context
	cancel context.CancelFunc
	// launched is closed when it first has a process, and done when it has ended for good.
	launched, done chan struct{}

	// These belong to the goroutine that runs it, until it is done.
	state   structs.ContainerReport
	sandbox driver.Sandbox
	result  string
	// ran is set if its last try had a process, and stopped if that did not end by itself.
	ran, stopped bool
	ready        sync.Once

	// waitsFor is guarded by the supervisor's mu.
	waitsFor string

	mu      sync.Mutex
	process driver.Process // nil unless it is running
	handle  string
	killAt  time.Time // zero until it is stopped
	killer  *time.Timer
}

func (c *container) isOwn() bool { return c.Role == 0 }

// isPrimary reports whether the task lasts as long as the container does.
func (c *container) isPrimary() bool { return c.isOwn() || c.Role == structs.ContainerMember }

func (c *container) succeeded() bool { return c.state.ExitCode != nil && *c.state.ExitCode == 0 }

// about says which container a text is about, unless that is the task's own.
func (c *container) about(text string) string {
	if c.isOwn() || text == "" {
		return text
	}
	return fmt.Sprintf("container %s: %s", c.Name, text)
}

func (c *container) fault(err error) error { return errors.New(c.about(err.Error())) }

// stop asks the container to end, and kills it at killAt. A second call can only bring that moment forward.
func (c *container) stop(killAt time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.killAt.IsZero() || killAt.Before(c.killAt) {
		c.cancel()
		c.killAt = killAt
		c.signal()
	}
}

// signal carries out a stop, once there is both a stop and a process. The caller holds mu.
func (c *container) signal() {
	process := c.process
	switch {
	case process == nil || c.killAt.IsZero():
	case c.killer != nil:
		c.killer.Reset(time.Until(c.killAt))
	default:
		terminated := make(chan struct{})
		go func() {
			process.Terminate()
			close(terminated)
		}()
		c.killer = time.AfterFunc(time.Until(c.killAt), func() {
			<-terminated
			process.Kill()
		})
	}
}

// setProcess notes that a process has started, or with nil that it has ended.
func (c *container) setProcess(process driver.Process) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.killer != nil {
		c.killer.Stop()
	}
	c.process, c.handle, c.killer = process, "", nil
	c.signal()
}

// learnHandle is put off until a report is due, which spares a short task its cost.
func (c *container) learnHandle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.process != nil && c.handle == "" {
		c.handle = c.process.Handle()
	}
}

func (c *container) trail() trail {
	c.mu.Lock()
	defer c.mu.Unlock()
	return trail{c.marker, c.handle}
}

// runContainer takes a container through its tries. Only main keeps its sandbox, for the outputs.
func (s *supervisor) runContainer(t *task, c *container) {
	defer close(c.done)
	for try := 1; ; try++ {
		err := s.try(t, c)
		if mistake, ok := errors.AsType[*driver.CommandError](err); ok && c.ctx.Err() == nil {
			c.state.ExitCode, c.state.Detail = new(exitCannotRun), mistake.Reason
		} else if err != nil {
			if c.ctx.Err() == nil {
				t.fail(c.fault(err))
			}
			if c.state.ExitCode == nil {
				c.state.Detail = "the task was stopped before it started"
			}
			break
		}
		if c.succeeded() || try >= c.Tries || !pause(c.ctx, c.TryPause) {
			break
		}
		s.closeSandbox(t, c)
	}
	if c != t.main {
		s.closeSandbox(t, c)
	}
	c.state.FinishedAt = now()
	if !c.isOwn() {
		s.reportContainer(t, c)
	}
}

// try runs a container once. An error means that it did not start.
func (s *supervisor) try(t *task, c *container) error {
	c.ran = false
	start := s.start
	if t.resumed != nil {
		start = s.reattach
	}
	process, output, err := start(t, c)
	if err != nil {
		return err
	}
	c.setProcess(process)
	alive, exited := context.WithCancel(context.Background())
	if t.lease != nil {
		t.tether(process, alive.Done())
	}
	if c.ran = true; c.state.StartedAt == 0 {
		c.state.StartedAt = now()
		close(c.launched)
	}
	c.state.ExitCode, c.state.Detail = nil, ""
	s.reportContainer(t, c)
	t.progress.runsIn(c.sandbox)
	var probing sync.WaitGroup
	if t.spec.Daemon && c.Role != structs.ContainerInit {
		probing.Go(func() { s.awaitReadiness(alive, t, c, process) })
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
	if remote, ok := process.(losable); ok && remote.Lost() != nil {
		t.fail(c.fault(remote.Lost()))
	}
	return nil
}

// losable is a process of which the driver may lose track, so that its exit code is not its own.
type losable interface{ Lost() error }

func (s *supervisor) start(t *task, c *container) (driver.Process, *capture, error) {
	if err := c.ctx.Err(); err != nil {
		return nil, nil, err
	}
	job, err := s.job(t, c)
	if err != nil {
		return nil, nil, err
	}
	sandbox, err := t.driver.Prepare(c.ctx, job)
	if err != nil {
		return nil, nil, err
	}
	c.sandbox = sandbox
	if t.canResume() {
		s.mu.Lock()
		t.resumption = newResumption(job)
		s.mu.Unlock()
	}
	if err := t.begin(); err != nil {
		return nil, nil, err
	}
	defer s.sayOf(t, c, "") // whatever the driver waited for is over
	return s.launch(t, c)
}

// job is what the driver needs for one try of a container.
func (s *supervisor) job(t *task, c *container) (*driver.Job, error) {
	spec := *c.Task
	spec.Name, spec.Grace = cmp.Or(spec.Name, t.spec.Name), t.spec.Grace
	job := &driver.Job{
		ID:        t.id,
		Workflow:  t.workflow,
		Task:      &spec,
		Daemon:    t.spec.Daemon && c.Role != structs.ContainerInit,
		Path:      t.env.get("PATH"),
		Hidden:    t.hidden,
		Marker:    c.marker,
		Container: c.Name,
		Shared:    len(t.containers) > 1,
		Tell:      func(message string) { s.sayOf(t, c, message) },
		Note:      func(note string) { s.note(t, c.about(note)) },
	}
	var err error
	if job.Binds, err = t.files.volumeBinds(spec.VolumeMounts, t.driver.engine); err != nil {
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
	return job, nil
}

func (s *supervisor) launch(t *task, c *container) (driver.Process, *capture, error) {
	// The bound is on forks. An engine that is slow to answer must not hold those up.
	if t.driver.name != driver.Docker {
		s.queued.Add(1)
		s.launches <- struct{}{}
		s.queued.Add(-1)
		defer func() { <-s.launches }()
	}
	if t.lease != nil {
		s.leases.enforce(t) // the sync may have taken long
	}
	if err := c.ctx.Err(); err != nil {
		return nil, nil, err
	}
	return s.connect(t, c, c.sandbox.Start)
}

// connect gives a process its streams, and starts copying them to the log.
func (s *supervisor) connect(t *task, c *container, start func(driver.Stdio) (driver.Process, error)) (driver.Process, *capture, error) {
	label := ""
	if c != t.main {
		label = "[" + c.Name + "] "
	}
	output, err := newCapture(t.log.Source(label), c == t.main && t.spec.WantsResult)
	if err != nil {
		return nil, nil, err
	}
	process, err := start(driver.Stdio{In: s.devNull, Out: output.stdout.write, Err: output.stderr.write})
	output.begin()
	if err != nil {
		output.finish()
		return nil, nil, err
	}
	return process, output, nil
}

func (s *supervisor) closeSandbox(t *task, c *container) {
	if c.sandbox == nil {
		return
	}
	if err := c.sandbox.Close(); err != nil {
		s.logger.Warn("cannot remove a task's files", "allocation", t.id, "error", err)
	}
	c.sandbox = nil
}

// pause returns false if ctx ends first.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
