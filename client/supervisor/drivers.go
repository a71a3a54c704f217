package supervisor

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/exec"
	"github.com/weirflow/weir/client/driver/rawexec"
	"github.com/weirflow/weir/client/process"
)

// drivers are all that this supervisor could use. They outlast any one agent, as their tasks do.
type drivers struct {
	exec    func() (driver.Driver, error)
	rawExec driver.Driver
}

func newDrivers(dir string, reaper *process.Reaper) *drivers {
	return &drivers{
		exec:    sync.OnceValues(func() (driver.Driver, error) { return exec.New(dir, reaper) }),
		rawExec: rawexec.New(dir, reaper),
	}
}

type namedDriver struct {
	driver.Driver
	name string
}

// choice is the drivers of one agent. It has docker, a driver of the host's programs, or both.
type choice struct {
	names        []string
	docker, host namedDriver
	// fallback is as in Status.
	fallback string
}

// hostDriver returns the first of the names that runs the host's programs, if there is one.
func hostDriver(names []string) string {
	if i := slices.IndexFunc(names, func(name string) bool { return name != driver.Docker }); i >= 0 {
		return names[i]
	}
	return ""
}

func (d *drivers) choose(greeting *hello) (*choice, error) {
	c := &choice{names: greeting.Drivers}
	given, plain := len(c.names) > 0, namedDriver{d.rawExec, driver.RawExec}
	if name := hostDriver(c.names); name == driver.RawExec {
		c.host = plain
	} else if name == driver.Exec || !given {
		switch isolating, err := d.exec(); {
		case err == nil:
			c.host = namedDriver{isolating, driver.Exec}
		case given || greeting.NeedsExec:
			return nil, fmt.Errorf("the exec driver does not work here (%w); `-driver raw_exec` runs tasks as plain processes", err)
		default:
			c.host, c.fallback = plain, err.Error()
		}
	}
	if !given {
		c.names = []string{c.host.name}
	}
	return c, nil
}

// pick returns the one driver of all of a task's containers.
// It refuses to run, unasked and with the host's files open to it, a task that was written for a container.
func (c *choice) pick(containers []*container) (none namedDriver, _ error) {
	switch image := firstImage(containers); {
	case image != "" && c.docker.name != "":
		if i := slices.IndexFunc(containers, func(c *container) bool { return c.Task.Image == "" }); i >= 0 {
			return none, containers[i].fault(errors.New("an image is needed, since another of the task's containers has one and all run under docker"))
		}
		return c.docker, nil
	case c.host.name == "":
		return none, errors.New("the task names no image, and this node has only the docker driver: name one, or give the agent `-driver exec` too")
	case image != "" && c.fallback != "":
		return none, fmt.Errorf("the task names the image %q, and the exec driver does not work here (%s); "+
			"pass `-driver raw_exec` to run it as a plain process on this machine", image, c.fallback)
	default:
		return c.host, nil
	}
}

func firstImage(containers []*container) string {
	for _, c := range containers {
		if c.Task.Image != "" {
			return c.Task.Image
		}
	}
	return ""
}
