// Package driver says what the supervisor needs from a way of running tasks, and holds what the drivers share.
package driver

import (
	"context"
	"io"
	"os"

	"github.com/weirflow/weir/structs"
)

// The drivers' names.
const (
	Exec    = "exec"
	RawExec = "raw_exec"
)

// Job is one allocation's task, and what the node adds to it.
type Job struct {
	ID   structs.AllocationID
	Task *structs.Task
	// Path is the agent's PATH.
	Path string
	// Hidden are absolute paths of the host that a driver keeps from the task, if it can.
	Hidden []string
	// Marker is unique to this job. It lets a later supervisor find what the job left running.
	Marker string
}

// Driver runs tasks in one way.
type Driver interface {
	// Prepare does all that can be done before the task starts, and so may be done twice. It may wait until ctx ends.
	Prepare(ctx context.Context, job *Job) (Sandbox, error)
}

// Sandbox is the place made for one task.
type Sandbox interface {
	// Start starts the task. The error is a *CommandError if the fault is the task's own.
	Start(stdio Stdio) (Process, error)
	// Open opens an output file, by the path that the task knows it by, once the task has ended.
	Open(path string) (io.ReadCloser, error)
	// Close removes the sandbox and all that the task wrote in it.
	Close() error
}

// Stdio are a task's standard streams. They remain the caller's to close.
type Stdio struct{ In, Out, Err *os.File }

// Process is a running task.
type Process interface {
	// Handle identifies the task to a later supervisor.
	Handle() string
	// Terminate asks all of the task to end, and Kill makes it.
	Terminate()
	Kill()
	// Tether makes as much of the task as exists by now die with this process, even if that is killed.
	Tether() error
	// Wait returns the exit code once nothing of the task is left.
	Wait() int
}

// CommandError says why a task's command could not be run. It never quotes the command, which may hold a secret.
type CommandError struct{ Reason string }

func (e *CommandError) Error() string { return e.Reason }
