package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/redact"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/structs"
)

// runContainer takes a container through its tries. Only main keeps its sandbox afterwards, for the outputs.
func (t *Task) runContainer(c *container) {
	defer close(c.done)
	for try := 1; ; try++ {
		err := t.runOnce(c)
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
	if c != t.main {
		t.closeSandbox(c)
	}
	c.state.FinishedAt = now()
	if !c.isOwn() {
		t.reportContainer(c)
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
		probing.Go(func() { t.awaitReadiness(alive, c, process) })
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
	return t.startCaptured(c, sandbox.Start)
}

// newJob returns what the driver needs for one try of a container.
func (t *Task) newJob(c *container) (*driver.Job, error) {
	binds, err := t.files.volumeBinds(c.Task.VolumeMounts, t.driver.Engine)
	if err != nil {
		return nil, err
	}
	spec := *c.Task
	spec.Name = cmp.Or(spec.Name, t.spec.Name)
	spec.Grace = t.spec.Grace
	job := &driver.Job{
		ID:         t.id,
		Workflow:   t.workflow,
		Task:       &spec,
		Daemon:     t.spec.Daemon && c.Role != structs.ContainerInit,
		Path:       driver.Getenv(t.settings.Env, "PATH"),
		Hidden:     t.settings.Hidden,
		Marker:     c.marker,
		Container:  c.Name,
		Shared:     len(t.containers) > 1,
		Binds:      binds,
		ReportWait: func(message string) { t.reportWait(c, c.about(message)) },
		Note:       func(note string) { t.addNote(c.about(note)) },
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
	// This order puts each bind before those that lie inside it.
	slices.SortStableFunc(job.Binds, func(a, b driver.Bind) int { return cmp.Compare(a.Path, b.Path) })
	return job, cmp.Or(t.checkVariables(spec.Env), t.offloadArguments(job))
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
	output.begin(t.mask)
	if err != nil {
		output.finish()
		return nil, nil, err
	}
	return process, output, nil
}

func (t *Task) closeSandbox(c *container) {
	if c.sandbox != nil {
		t.warnIf(c.sandbox.Close(), "cannot remove a task's files")
		c.sandbox = nil
	}
}

// offloadArguments replaces each argument that is too long for Linux by "@" and the path of a file that holds it, as Argo does.
func (t *Task) offloadArguments(job *driver.Job) error {
	spec := job.Task
	if !spec.HasLongArgument() {
		return nil
	}
	words := slices.Concat(spec.Command, spec.Args)
	arguments := words[min(len(spec.Command), 1):] // The program itself is no argument.
	for i, argument := range arguments {
		if !structs.IsLongArgument(argument) {
			continue
		}
		path, err := t.addArgumentFile(job, fmt.Sprintf("argo_arg_%d.txt", i), argument)
		if err != nil {
			return driver.FileError("preparing the task's files", err)
		}
		arguments[i] = "@" + path
		job.Note("an argument of 128 KiB or more is passed as @ and the path of a file that holds it")
	}
	spec.Command, spec.Args = words[:len(spec.Command)], words[len(spec.Command):]
	return nil
}

// addArgumentFile gives the job a file with this content, and returns the path at which the job sees it.
func (t *Task) addArgumentFile(job *driver.Job, name, content string) (string, error) {
	if t.driver.SharesHostFiles {
		// The task's /tmp is the host's, which all tasks share.
		path, err := t.files.place(job.Marker + "-" + name)
		if err != nil {
			return "", err
		}
		return path, os.WriteFile(path, []byte(content), 0o600)
	}
	path := "/tmp/" + name
	// A volume at /tmp may be read-only, and the mount point would stay behind in it.
	if slices.ContainsFunc(job.Binds, func(bind driver.Bind) bool { return driver.Within(path, bind.Path) }) ||
		slices.ContainsFunc(job.Task.Mounts, func(mount structs.Mount) bool { return driver.Within(path, mount.Path) }) {
		path = "/argo/" + name
	}
	job.Task.Mounts = append(slices.Clip(job.Task.Mounts), structs.Mount{Path: path, Files: []structs.MountedFile{{Mode: 0o644, Data: content}}})
	return path, nil
}

// checkVariables refuses a variable that is too long for Linux, whose own error would not say which. Engines run on Linux.
func (t *Task) checkVariables(env []string) error {
	if runtime.GOOS != "linux" && !t.driver.UsesEngine() {
		return nil
	}
	for _, entry := range env {
		if structs.IsLongArgument(entry) {
			name, _, _ := strings.Cut(entry, "=")
			return &driver.CommandError{Reason: fmt.Sprintf("the variable %.100s has %d bytes with its name, and Linux takes at most %d: pass it as an artifact or a mounted file",
				name, len(entry), structs.LongArgumentBytes-1)}
		}
	}
	return nil
}
