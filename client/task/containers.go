package task

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// containersOf lists what a task runs, with its own container first.
func containersOf(spec *structs.Task) []structs.Container {
	if spec.Set || spec.Request != nil {
		return spec.Containers
	}
	return append([]structs.Container{{Task: spec}}, spec.Containers...)
}

func (t *Task) addContainers() {
	for _, given := range containersOf(t.spec) {
		c := &container{Container: given, marker: rand.Text(), launched: make(chan struct{}), done: make(chan struct{})}
		c.state.Name = c.Name
		c.ctx, c.cancel = context.WithCancel(t.ctx)
		if t.main == nil && (c.isOwn() || (c.Role == structs.ContainerMember && c.Name == structs.MainContainer)) {
			t.main = c
		}
		t.containers = append(t.containers, c)
	}
}

// admit refuses a task that could not be carried out as it stands, or that the node has not consented to.
func (t *Task) admit() error {
	if !slices.ContainsFunc(t.containers, (*container).isPrimary) {
		return errors.New("the container set has no containers")
	}
	if t.main == nil && len(t.spec.Inputs) > 0 {
		return fmt.Errorf("input artifacts need a container named %s", structs.MainContainer)
	}
	for _, c := range t.containers {
		if err := t.settings.checkSecurity(c.Task.Security); err != nil {
			return c.fault(err)
		}
		if err := checkProbe(c.Task.Readiness); err != nil && t.spec.Daemon {
			return c.fault(err)
		}
	}
	return t.checkOrder()
}

// checkOrder refuses members that would wait for ever.
func (t *Task) checkOrder() error {
	waiting := slices.DeleteFunc(slices.Clone(t.spec.Containers), func(c structs.Container) bool { return c.Role != structs.ContainerMember })
	for free := map[string]bool{}; len(waiting) > 0; {
		before := len(waiting)
		waiting = slices.DeleteFunc(waiting, func(c structs.Container) bool {
			free[c.Name] = !slices.ContainsFunc(c.After, func(name string) bool { return !free[name] })
			return free[c.Name]
		})
		if len(waiting) == before {
			return fmt.Errorf("container %s depends on one that is not in the set, or on a cycle", waiting[0].Name)
		}
	}
	return nil
}

// runContainers returns when all of a task's containers have ended, or will never run.
func (t *Task) runContainers() {
	defer t.followProgress()()
	if holder, ok := t.driver.Driver.(driver.NetworkHolder); ok {
		release := holder.HoldNetwork(t.id)
		defer func() {
			if err := release(); err != nil {
				t.warn("cannot remove a task's network", err)
			}
		}()
	}
	var primaries, sidecars []*container
	for _, c := range t.containers {
		switch {
		case c.isPrimary():
			primaries = append(primaries, c)
		case c.Role == structs.ContainerSidecar:
			sidecars = append(sidecars, c)
		}
	}
	t.unready.Store(int32(len(primaries) + len(sidecars)))
	for _, c := range t.containers {
		if c.Role != structs.ContainerInit {
			continue
		}
		t.runContainer(c)
		if !c.succeeded() {
			for _, later := range t.containers {
				if later.state.FinishedAt == 0 {
					t.forgo(later, "the init container "+c.Name+" did not succeed")
				}
			}
			return
		}
	}

	var beside, members sync.WaitGroup
	for _, c := range sidecars {
		beside.Go(func() { t.runContainer(c) })
	}
	// Else a short task could be over before a sidecar's image is pulled.
	for _, c := range sidecars {
		select {
		case <-c.launched:
		case <-c.done:
		}
	}
	for _, c := range primaries[1:] {
		members.Go(func() { t.runMember(c) })
	}
	t.runMember(primaries[0])
	members.Wait()
	for _, c := range sidecars {
		c.stop(time.Now().Add(t.spec.Grace))
	}
	beside.Wait()
}

func (t *Task) runMember(c *container) {
	for _, earlier := range t.containers {
		if earlier.Role != structs.ContainerMember || !slices.Contains(c.After, earlier.Name) {
			continue
		}
		<-earlier.done
		if !earlier.succeeded() {
			t.forgo(c, "its dependency "+earlier.Name+" did not succeed")
			return
		}
	}
	t.runContainer(c)
}

// forgo ends a container that never ran.
func (t *Task) forgo(c *container, why string) {
	c.state.FinishedAt, c.state.Detail = now(), why
	t.reportContainer(c)
	close(c.done)
}

// verdict gives the exit code that counts: main's if it failed, else that of the first other container that did.
func (t *Task) verdict() *structs.TaskEnd {
	var culprit *container
	complete := true
	for _, c := range t.containers {
		switch {
		case c.state.ExitCode == nil:
			complete = complete && !c.isPrimary()
		case c.succeeded() || (c.Role == structs.ContainerSidecar && c.stopped):
		case culprit == nil || cmp.Or(cmp.Compare(t.rank(c), t.rank(culprit)), cmp.Compare(c.state.FinishedAt, culprit.state.FinishedAt)) < 0:
			culprit = c
		}
	}
	switch {
	case culprit != nil:
		end := &structs.TaskEnd{ExitCode: culprit.state.ExitCode, Detail: culprit.state.Detail}
		if culprit != t.main {
			end.Container = culprit.Name
		}
		return end
	case complete:
		return &structs.TaskEnd{ExitCode: new(0)}
	default:
		return &structs.TaskEnd{}
	}
}

func (t *Task) rank(c *container) int {
	switch {
	case c == t.main:
		return 0
	case c.Role == structs.ContainerSidecar:
		return 2
	default:
		return 1
	}
}
