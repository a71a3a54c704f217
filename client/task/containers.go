package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
	// guarded is the task's.
	guarded func(func()) func()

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

func (c *container) errorAbout(err error) error {
	if c.Name == "" {
		return err
	}
	return fmt.Errorf("container %s: %w", c.Name, err)
}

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
	terminating.Go(c.guarded(process.Terminate))
	c.killer = time.AfterFunc(time.Until(c.killAt), c.guarded(func() {
		terminating.Wait()
		process.Kill()
	}))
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

// containersOf lists what a task runs, with its own container first.
func containersOf(spec *structs.Task) []structs.Container {
	if spec.Set || spec.Request != nil {
		return spec.Containers
	}
	return append([]structs.Container{{Task: spec}}, spec.Containers...)
}

// containersWhere returns those of the task's containers that pass a test.
func (t *Task) containersWhere(test func(*container) bool) []*container {
	return slices.DeleteFunc(slices.Clone(t.containers), func(c *container) bool { return !test(c) })
}

func hasRole(role structs.ContainerRole) func(*container) bool {
	return func(c *container) bool { return c.Role == role }
}

// check refuses a task that could not be carried out as it stands, or that the node has not consented to.
func (t *Task) check() error {
	if !slices.ContainsFunc(t.containers, (*container).isPrimary) {
		return errors.New("the container set has no containers")
	}
	if t.main == nil && len(t.spec.Inputs) > 0 {
		return fmt.Errorf("input artifacts need a container named %s", structs.MainContainer)
	}
	if err := t.checkHostNetwork(); err != nil {
		return err
	}
	for _, c := range t.containers {
		if what := privilegeIn(c.Task.Security); what != "" && !t.settings.Consent.Privileged {
			return c.errorAbout(fmt.Errorf("securityContext asks for %s, which needs a node whose agent has -allow-privileged", what))
		}
		if err := checkProbe(c.Task.Readiness); err != nil && t.spec.Daemon {
			return c.errorAbout(err)
		}
	}
	return t.checkDependencies()
}

// checkDependencies refuses members of a set that would wait for ever. Each round strikes out those that could start by then.
func (t *Task) checkDependencies() error {
	waiting := t.containersWhere(hasRole(structs.ContainerMember))
	canStart := map[string]bool{}
	for len(waiting) > 0 {
		before := len(waiting)
		waiting = slices.DeleteFunc(waiting, func(c *container) bool {
			canStart[c.Name] = !slices.ContainsFunc(c.After, func(name string) bool { return !canStart[name] })
			return canStart[c.Name]
		})
		if len(waiting) == before {
			return fmt.Errorf("container %s depends on one that is not in the set, or on a cycle", waiting[0].Name)
		}
	}
	return nil
}

// runContainers runs the init containers one by one, and then the primary ones with the sidecars beside them.
// It returns when each has ended or been skipped.
func (t *Task) runContainers() {
	stopFollowing := t.followProgress()
	defer stopFollowing()
	leave := t.joinDaemons()
	defer leave()
	if holder, ok := t.driver.Driver.(driver.NetworkHolder); ok {
		release := holder.HoldNetwork(t.id)
		defer func() { t.warnIf(release(), "cannot remove a task's network") }()
	}
	primaries := t.containersWhere((*container).isPrimary)
	sidecars := t.containersWhere(hasRole(structs.ContainerSidecar))
	t.unready.Store(int32(len(primaries) + len(sidecars)))
	for _, c := range t.containersWhere(hasRole(structs.ContainerInit)) {
		t.runContainer(c)
		if !c.succeeded() {
			for _, later := range t.containersWhere(func(c *container) bool { return c.state.FinishedAt == 0 }) {
				t.skip(later, "the init container "+c.Name+" did not succeed")
			}
			return
		}
	}

	for _, c := range sidecars {
		go t.runContainer(c)
	}
	// Without this wait, a short task could be over before a sidecar's image is pulled.
	for _, c := range sidecars {
		select {
		case <-c.started:
		case <-c.done:
		}
	}
	// The first runs on this goroutine, since most tasks have no other.
	var others sync.WaitGroup
	for _, c := range primaries[1:] {
		others.Go(func() { t.runAfterDependencies(c) })
	}
	t.runAfterDependencies(primaries[0])
	others.Wait()
	for _, c := range sidecars {
		c.stop(time.Now().Add(t.spec.Grace))
	}
	for _, c := range sidecars {
		<-c.done
	}
}

func (t *Task) runAfterDependencies(c *container) {
	for _, earlier := range t.containers {
		if earlier.Role != structs.ContainerMember || !slices.Contains(c.After, earlier.Name) {
			continue
		}
		<-earlier.done
		if !earlier.succeeded() {
			t.skip(c, "its dependency "+earlier.Name+" did not succeed")
			return
		}
	}
	t.runContainer(c)
}

// skip ends a container that never ran.
func (t *Task) skip(c *container, why string) {
	c.state.FinishedAt, c.state.Detail = now(), why
	t.reportContainer(c)
	close(c.done)
}

// outcome gives the exit code that counts: main's if it failed, and else that of the first other container to fail,
// with sidecars last. If none failed but a primary container never ran, there is no code.
func (t *Task) outcome() *structs.TaskEnd {
	// A sidecar that had to be stopped has not failed, whatever its code.
	failed := t.containersWhere(func(c *container) bool {
		return c.state.ExitCode != nil && !c.succeeded() && (c.Role != structs.ContainerSidecar || !c.stopped)
	})
	if len(failed) == 0 {
		if slices.ContainsFunc(t.containers, func(c *container) bool { return c.isPrimary() && c.state.ExitCode == nil }) {
			return &structs.TaskEnd{}
		}
		return &structs.TaskEnd{ExitCode: new(0)}
	}
	if slices.Contains(failed, t.main) {
		return &structs.TaskEnd{ExitCode: t.main.state.ExitCode, Detail: t.main.state.Detail}
	}
	slices.SortStableFunc(failed, func(a, b *container) int { return cmp.Compare(a.state.FinishedAt, b.state.FinishedAt) })
	first := failed[max(slices.IndexFunc(failed, func(c *container) bool { return c.Role != structs.ContainerSidecar }), 0)]
	return &structs.TaskEnd{ExitCode: first.state.ExitCode, Detail: first.state.Detail, Container: first.Name}
}
