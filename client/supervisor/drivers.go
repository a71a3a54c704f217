package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/docker"
	"github.com/weirflow/weir/client/driver/exec"
	"github.com/weirflow/weir/client/driver/rawexec"
	"github.com/weirflow/weir/client/process"
)

// enginePatience is how long an engine that nobody asked for may hold up the start. A missing one takes no time.
const enginePatience = time.Second

// drivers are all that this supervisor could use. They outlast any one agent, as their tasks do.
type drivers struct {
	docker  func(context.Context, *hello) (namedDriver, error)
	exec    func() (driver.Driver, error)
	rawExec driver.Driver
}

func newDrivers(dir folder, reaper *process.Reaper) *drivers {
	return &drivers{
		docker:  (&engines{dir: dir.docker(), known: map[string]driver.Driver{}}).find,
		exec:    sync.OnceValues(func() (driver.Driver, error) { return exec.New(dir.tasks(), reaper) }),
		rawExec: rawexec.New(dir.tasks(), reaper),
	}
}

// engines has a docker driver for each engine that an agent's environment has led to.
type engines struct {
	dir string

	mu    sync.Mutex
	known map[string]driver.Driver
}

func (e *engines) find(ctx context.Context, greeting *hello) (namedDriver, error) {
	host, err := docker.Find(ctx, greeting.Env.get)
	if err != nil {
		return namedDriver{}, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.known[host] == nil {
		made, err := docker.New(docker.Config{Host: host, Node: string(greeting.Node), Dir: e.dir})
		if err != nil {
			return namedDriver{}, err
		}
		e.known[host] = made
	}
	return namedDriver{Driver: e.known[host], name: driver.Docker, engine: host}, nil
}

type namedDriver struct {
	driver.Driver
	name string
	// engine is the address of the docker driver's.
	engine string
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
	given, plain := len(c.names) > 0, namedDriver{Driver: d.rawExec, name: driver.RawExec}
	if name := hostDriver(c.names); name == driver.RawExec {
		c.host = plain
	} else if name == driver.Exec || !given {
		switch isolating, err := d.exec(); {
		case err == nil:
			c.host = namedDriver{Driver: isolating, name: driver.Exec}
		case given || greeting.NeedsExec:
			return nil, fmt.Errorf("the exec driver does not work here (%w); `-driver raw_exec` runs tasks as plain processes", err)
		default:
			c.host, c.fallback = plain, err.Error()
		}
	}
	if !given {
		c.names = []string{c.host.name}
		ctx, cancel := context.WithTimeout(context.Background(), enginePatience)
		defer cancel()
		if engine, err := d.docker(ctx, greeting); err == nil {
			c.names, c.docker, c.fallback = []string{driver.Docker, c.host.name}, engine, ""
		}
	} else if slices.Contains(c.names, driver.Docker) {
		engine, err := d.docker(context.Background(), greeting)
		if err != nil {
			return nil, fmt.Errorf("the docker driver does not work here: %w", err)
		}
		c.docker = engine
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
		return none, errors.New("the task names no image, and this node has only the docker driver: name one, or give the agent `-driver raw_exec` or, on Linux, `-driver exec` too")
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
