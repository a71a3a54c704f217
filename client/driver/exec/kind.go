package exec

import (
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// Kind declares the exec driver.
var Kind = driver.Kind{
	Name:        "exec",
	Runs:        structs.HostPrograms,
	PrivateView: true,
	New:         func(setup driver.Setup) (driver.Driver, error) { return New(setup.TasksDir, setup.Reaper) },
}
