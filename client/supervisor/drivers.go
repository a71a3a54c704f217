package supervisor

import (
	"fmt"
	"sync"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/exec"
	"github.com/weirflow/weir/client/driver/rawexec"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/structs"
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

// choice is the drivers of one agent. The first of names takes every task.
type choice struct {
	names  []string
	driver driver.Driver
	// fallback is as in Status.
	fallback string
}

func (d *drivers) choose(names []string) (*choice, error) {
	if len(names) > 0 && names[0] == driver.RawExec {
		return &choice{names: names, driver: d.rawExec}, nil
	}
	isolating, err := d.exec()
	switch {
	case len(names) > 0 && err != nil:
		return nil, fmt.Errorf("the exec driver does not work here (%w); `-driver raw_exec` runs tasks as plain processes", err)
	case len(names) > 0:
		return &choice{names: names, driver: isolating}, nil
	case err != nil:
		return &choice{names: []string{driver.RawExec}, driver: d.rawExec, fallback: err.Error()}, nil
	default:
		return &choice{names: []string{driver.Exec}, driver: isolating}, nil
	}
}

// admit refuses to run, unasked and with the host's files open to it, a task that was written for a container.
func (c *choice) admit(task *structs.Task) error {
	if c.fallback == "" || task.Image == "" {
		return nil
	}
	return fmt.Errorf("the task names the image %q, and the exec driver does not work here (%s); "+
		"pass `-driver raw_exec` to run it as a plain process on this machine", task.Image, c.fallback)
}
