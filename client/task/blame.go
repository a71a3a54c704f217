package task

import (
	"errors"
	"syscall"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/structs"
)

// This file says whose doing it is when a task does not end by itself. That decides whether the servers run it again.

// cause is why a task was stopped. Its text is empty if the servers ordered that.
type cause struct {
	text  string
	blame blame
}

type blame uint8

const (
	// onTask is for what would go wrong on any node, and for what cannot be told from that.
	onTask blame = iota
	// onNode is for a fault of this node.
	onNode
	// onPurpose is for a stop that the servers or the node's operator asked for, and for a task that the node declines.
	onPurpose
)

// blameFor says whose fault an error is. Some errors may be either's, such as a write to a read-only or missing folder.
// Those are the node's if its own folder cannot be written to.
func (t *Task) blameFor(err error) blame {
	if errors.Is(err, errLowMemory) {
		return onPurpose
	}
	if _, isErrno := errors.AsType[syscall.Errno](err); driver.IsNodeFault(err) || (isErrno && t.probeDisk() != nil) {
		return onNode
	}
	return onTask
}

// launch starts a container's process. The task counts as started from before the call, unless that fails for certain.
// An engine that breaks off may have started the container all the same.
func (t *Task) launch(sandbox driver.Sandbox, stdio driver.Stdio) (driver.Process, error) {
	t.launches.Add(1)
	var started driver.Process
	err := panics.Catch(func() (err error) {
		started, err = sandbox.Start(stdio)
		return err
	})
	_, panicked := errors.AsType[*panics.Error](err)
	if err != nil && !panicked && (!t.driver.UsesEngine() || driver.IsNodeFault(err)) {
		t.launches.Add(-1)
	}
	return started, err
}

// assignBlame completes the end of a task whose work is over.
func (t *Task) assignBlame(end *structs.TaskEnd) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bug != nil {
		end.Error = t.bug.Error()
		return
	}
	end.NeverStarted = t.cause.blame != onTask && t.launches.Load() == 0 && t.resumed == nil && end.ExitCode == nil
	// A stop that came after the task's own end has left no error, and has interrupted nothing.
	end.Interrupted = t.cause.blame == onPurpose && (end.NeverStarted || (end.Error != "" && end.Error == t.cause.text))
}

// guard does some of the task's work. If that panics, it kills the task, which then ends with the panic as its error.
func (t *Task) guard(work func()) {
	err := panics.Catch(func() error {
		work()
		return nil
	})
	if err != nil {
		t.crash(err)
	}
}

// guarded returns work as guard would do it, for a goroutine or a timer.
func (t *Task) guarded(work func()) func() { return func() { t.guard(work) } }

// crash kills the task because of a panic.
func (t *Task) crash(bug error) {
	t.mu.Lock()
	first := t.bug == nil
	if first {
		t.bug = bug
	}
	t.mu.Unlock()
	if first {
		t.stop(cause{text: bug.Error()}, 0)
	}
}

func (t *Task) hasCrashed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.bug != nil
}

// killRemains returns once nothing runs of a container, however far its goroutine got before a panic.
// The panic may have come before the driver handed over the process, so that is also looked for by its marker.
func (t *Task) killRemains(c *container) {
	if !t.driver.UsesEngine() {
		process.KillAbandoned([]string{c.marker}, nil)
	}
	c.mu.Lock()
	running := c.process
	c.mu.Unlock()
	if running != nil {
		t.guard(func() {
			running.Kill()
			running.Wait()
		})
		c.setProcess(nil)
	}
	t.closeSandbox(c)
}
