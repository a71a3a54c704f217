package driver

import (
	"context"

	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/structs"
)

// Kind declares a driver: its name, what it can do, and how to make one. Each driver's package exports its Kind,
// and package registry lists them. Other code tests these fields, and never the name.
type Kind struct {
	Name string
	// Runs is structs.Images if a task runs in its image, and structs.HostPrograms if it runs the host's programs.
	Runs structs.Abilities
	// SharesHostFiles is set if a task sees the host's files as they are, so that tasks must take turns at shared paths.
	SharesHostFiles bool
	// PrivateView is set if the supervisor gives each task a mount namespace of its own, in which /argo is writable.
	// That needs Linux, and either root or a user namespace.
	PrivateView bool
	// FindEngine is set if a container engine starts the task's processes, and not the supervisor.
	// It returns the address of the engine that the agent's environment leads to.
	FindEngine func(ctx context.Context, getenv func(string) string) (address string, err error)
	// New makes the driver, or says why it does not work here. A supervisor calls it once for each engine.
	New func(Setup) (Driver, error)
}

// UsesEngine reports whether a container engine starts the task's processes.
func (k Kind) UsesEngine() bool { return k.FindEngine != nil }

// Setup is what a supervisor gives to a new driver.
type Setup struct {
	// Owner names the supervisor to an engine that others may use too. It stays the same across restarts.
	Owner  string
	Engine string
	// TasksDir is shared by all drivers, and emptied when a supervisor starts. Dir is this driver's alone, and may not exist yet.
	TasksDir, Dir string
	Reaper        *process.Reaper
}

// Instance is a working driver, together with its declaration and the address of its engine, if it has one.
type Instance struct {
	Driver
	Kind
	Engine string
}
