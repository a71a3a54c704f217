package task

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/structs"
)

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
	// hasGap is set if the driver may have missed a part of its standard output.
	hasGap bool
	// ran is set if its last try had a process, and stopped if that did not end by itself.
	ran, stopped bool
	ready        sync.Once

	// waitsFor is guarded by the task's mu.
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
	return driver.AboutContainer(c.Name, text)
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

func (c *container) trail() ledger.Trail {
	c.mu.Lock()
	defer c.mu.Unlock()
	return ledger.Trail{Marker: c.marker, Handle: c.handle}
}
