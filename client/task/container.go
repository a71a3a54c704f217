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
	// marker is a random word by which a later supervisor can find the container's processes.
	marker string
	// ctx is cancelled when the container is stopped.
	ctx    context.Context
	cancel context.CancelFunc
	// started is closed when it first has a process, and done when it has ended for good.
	started, done chan struct{}
	ready         sync.Once

	// These belong to the goroutine that runs the container, until it is done.
	state   structs.ContainerReport
	sandbox driver.Sandbox
	// result is its standard output, of which the driver may have missed a part if hasGap is set.
	result string
	hasGap bool
	// ran is set if its last try had a process, and stopped if that did not end by itself.
	ran, stopped bool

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

func (c *container) about(text string) string { return driver.AboutContainer(c.Name, text) }

func (c *container) errorAbout(err error) error { return errors.New(c.about(err.Error())) }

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

// signal carries out a stop, once there is both a stop and a process. The caller holds mu.
func (c *container) signal() {
	process := c.process
	if process == nil || c.killAt.IsZero() {
		return
	}
	if c.killer != nil {
		c.killer.Reset(time.Until(c.killAt))
		return
	}
	var terminating sync.WaitGroup
	terminating.Go(process.Terminate)
	c.killer = time.AfterFunc(time.Until(c.killAt), func() {
		terminating.Wait()
		process.Kill()
	})
}

// learnHandle asks the process for its handle. That is put off until a report is due, so that a short task never pays for it.
func (c *container) learnHandle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.process != nil && c.handle == "" {
		c.handle = c.process.Handle()
	}
}

func (c *container) locator() ledger.Locator {
	c.mu.Lock()
	defer c.mu.Unlock()
	return ledger.Locator{Marker: c.marker, Handle: c.handle}
}
