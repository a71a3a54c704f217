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
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/structs"
)

// enginePatience is how long an engine that nobody asked for may hold up the start. A missing one takes no time.
const enginePatience = time.Second

// drivers are all that this supervisor could use. They outlast any one agent, as their tasks do.
type drivers struct {
	docker  func(context.Context, *hello) (namedDriver, error)
	exec    func() (driver.Driver, error)
	rawExec *rawexec.Driver
}

func newDrivers(dir datadir.Slot, reaper *process.Reaper) *drivers {
	return &drivers{
		docker:  (&engines{dir: dir, known: map[string]driver.Driver{}}).find,
		exec:    sync.OnceValues(func() (driver.Driver, error) { return exec.New(dir.Tasks(), reaper) }),
		rawExec: rawexec.New(dir.Tasks(), reaper),
	}
}

// engines has a docker driver for each engine that an agent's environment has led to.
type engines struct {
	dir datadir.Slot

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
		// A driver removes the node's containers that it does not know, so to the engine each slot is a node of its own.
		made, err := docker.New(docker.Config{Host: host, Node: string(greeting.Node) + e.dir.Suffix(), Dir: e.dir.Docker()})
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
	// These are as in Status.
	fallback  string
	abilities structs.Abilities
}

// hostDriver returns the first of the names that runs the host's programs, if there is one.
func hostDriver(names []string) string {
	if i := slices.IndexFunc(names, func(name string) bool { return !driver.RunsImages(name) }); i >= 0 {
		return names[i]
	}
	return ""
}

func (d *drivers) choose(greeting *hello) (*choice, error) {
	c := &choice{names: greeting.Drivers, abilities: structs.Features}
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
	if c.host.name != "" {
		c.abilities |= structs.HostPrograms
		// A raw_exec that nobody asked for would open the host's files to a task that was written for a container.
		if greeting.IgnoreImages && c.fallback == "" {
			c.abilities |= structs.IgnoreImages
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
	if c.docker.name != "" {
		c.abilities |= structs.Images
	}
	return c, nil
}

// pick returns the one driver of all of a task's containers. Placement sends no task that it refuses,
// but `weir run` does, and so may servers of the first release, and the node may have been restarted since.
func (c *choice) pick(containers []*container) (none namedDriver, _ error) {
	image := firstImage(containers)
	bare := slices.IndexFunc(containers, func(c *container) bool { return c.Task.Image == "" })
	switch {
	case image == "" && !c.abilities.Has(structs.HostPrograms):
		return none, errors.New("the task names no image, and this node has only the docker driver: name one, or give the agent `-driver raw_exec` or, on Linux, `-driver exec` too")
	case image != "" && bare < 0 && c.abilities.Has(structs.Images):
		return c.docker, nil
	case image == "" || c.abilities.Has(structs.IgnoreImages):
		return c.host, nil
	case c.abilities.Has(structs.Images):
		return none, containers[bare].fault(errors.New("an image is needed, since another of the task's containers has one and all run under docker"))
	case c.fallback != "":
		return none, fmt.Errorf("the task names the image %q, and the exec driver does not work here (%s); "+
			"pass `-driver raw_exec` to run it as a plain process on this machine", image, c.fallback)
	default:
		return none, fmt.Errorf("the task names the image %q, and this node runs none: give the agent `-driver docker`, "+
			"or `-ignore-images` to run the host's program instead", image)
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
