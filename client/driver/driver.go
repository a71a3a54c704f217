// Package driver says what a task needs from a way of running it, and holds what the drivers share.
//
// A Driver prepares a Job in a Sandbox, which starts a Process. Start reading at those types, and at Kind,
// by which a driver declares what it can do. The interfaces after Process are optional. The other files are helpers.
package driver

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/weirflow/weir/client/image"
	"github.com/weirflow/weir/client/network"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/structs"
)

const (
	// ScriptPath is where a task with a view of its own finds its script, as under Argo.
	ScriptPath = "/argo/staging/script"
	// ExitCannotRun is Argo's exit code for a command that could not be run.
	ExitCannotRun = 64
	// OOMScore is the oom_score_adj that an engine must give a task.
	OOMScore = process.OOMScore
	// ProgressVariable tells a task where its progress file is.
	ProgressVariable = "ARGO_PROGRESS_FILE"
	// TooLongReason is the Reason of a CommandError for E2BIG.
	TooLongReason = "its arguments and variables together are more than the system takes (getconf ARG_MAX): pass the long ones as artifacts"
)

// Job is one container of an allocation's task, and what the node adds to it.
type Job struct {
	ID       structs.AllocationID
	Workflow structs.WorkflowID
	Task     *structs.Task
	// Daemon is set if the container runs until its workflow stops it, which ends the context of Prepare.
	Daemon bool
	// Path is the agent's PATH.
	Path string
	// Hidden are absolute paths of the host that a driver keeps from the task, if it can.
	Hidden []string
	// Marker is unique to this job. It lets a later supervisor find what the job left running.
	Marker string
	// Container is empty for the task's own. Shared is set if the allocation has several, which then have one network.
	Container string
	Shared    bool
	// Network, if set, is where a program of the host runs, so that it reaches a daemon with a network of its own.
	Network *network.Network
	// Binds are in the order in which they are made, so one may lie inside an earlier one.
	Binds []Bind
	// Inputs are the input artifacts that the container's user is to own. Each is one of the Binds, or lies in one that is no hostPath.
	// An earlier container may have removed such a one, or put a link in its path.
	Inputs []Bind
	// Exports are the paths that Sandbox.Export will be asked for.
	Exports []string
	// Secrets are for a SecretHolder. They are set only if a later supervisor may resume the job.
	Secrets []string
	// Prepare calls ReportWait with what the job is waiting for, and Note with anything in the task that it cannot honour.
	ReportWait, Note func(string)
}

// Bind shows a file or a folder of the host at an absolute path.
// Host was free of links when it was checked. A task may have put one there since, which must not be followed.
type Bind struct {
	Host, Path string
	ReadOnly   bool
	// Swappable is set if a task may be able to write to a folder above Host.
	Swappable bool `codec:",omitempty"`
	// Volume is set for a volume or a part of one, whose files keep their owners. It matters only before the start, and is not stored.
	Volume bool `codec:"-"`
}

// Driver runs tasks in one way.
type Driver interface {
	// Prepare does all that can be done before the task starts. It may wait until ctx ends, and a job may be prepared twice.
	Prepare(ctx context.Context, job *Job) (Sandbox, error)
}

// Sandbox is the place made for one task.
type Sandbox interface {
	// Start starts the task. The error is a *CommandError if the fault is the task's own.
	Start(stdio Stdio) (Process, error)
	// Open opens an output file, by the path that the task knows it by, once the task has ended.
	Open(path string) (io.ReadCloser, error)
	// Export returns a plain tarball whose one top entry is what the ended task left at a path, under its base name.
	// A link at the path itself is followed, and those below it are not. The error is fs.ErrNotExist if nothing is there.
	Export(path string) (io.ReadCloser, error)
	// Close removes the sandbox and all that the task wrote in it.
	Close() error
}

// ErrLeftovers refuses an output in which what the task wrote is mixed with what was at its path before.
var ErrLeftovers = errors.New("it holds content from before the task")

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

// Prober is a Process in whose surroundings a command can be run.
type Prober interface {
	// Probe returns nil if the command exits with 0.
	Probe(ctx context.Context, command []string) error
}

// Networked is a Process with an IP address of its own. Any other has the host's.
type Networked interface{ Address() string }

// SocketHolder is a Process that can tell whether a socket of the host's network is its own.
type SocketHolder interface {
	// MayHoldSocket is false only if it is certain that none of the task's processes has the socket open.
	MayHoldSocket(inode uint32) bool
}

// NetworkSharer is a Driver for images whose tasks may all be on the host's network. Any other gives each task its own.
type NetworkSharer interface {
	// SharesNetwork is true unless it is certain that they are not.
	SharesNetwork(ctx context.Context) bool
}

// NetworkHolder is a Driver that gives an allocation's containers a network, which goes away when none of them exists.
type NetworkHolder interface {
	// HoldNetwork keeps the network, and so the task's address, until release is called.
	HoldNetwork(id structs.AllocationID) (release func() error)
}

// Explainer is a Process that knows more about its end than an exit code. Explain may be called once Wait has returned.
type Explainer interface{ Explain() Explanation }

// Explanation adds to a process's exit code.
type Explanation struct {
	// Detail is a cause to show beside the code, such as "OOMKilled".
	Detail string
	// Lost is set if the driver lost track of the task, so that the code is not the task's own.
	Lost error
	// HasGap is set if a part of the standard output may have been missed or repeated.
	HasGap bool
}

// SecretHolder is a Sandbox that still has its job's Secrets after it is reattached. It never stores them in clear.
type SecretHolder interface{ Secrets() []string }

// Reattacher is a Driver whose tasks outlive the supervisor.
type Reattacher interface {
	// Reattach finds the container of a job that an earlier supervisor started, running or ended, by its Marker.
	// It writes the container's output to stdio, from the beginning. The error is fs.ErrNotExist if there is no container.
	Reattach(ctx context.Context, job *Job, stdio Stdio) (Sandbox, Process, error)
	// Sweep removes this node's containers whose markers keep does not accept.
	Sweep(ctx context.Context, keep func(marker string) bool) error
}

// Turn keeps this supervisor's tasks away from the host paths of a task that another supervisor runs. See Kind.SharesHostFiles.
type Turn struct {
	// Stop notes that the task has been told to end. Release frees the paths once it has ended, and may block for a while.
	Stop, Release func()
}

// CommandError says why a task's command could not be run. It never quotes the command, which may hold a secret.
type CommandError struct{ Reason string }

func (e *CommandError) Error() string { return e.Reason }

// AboutContainer says which container a text is about, unless that is the task's own, which has no name.
func AboutContainer(name, text string) string {
	if name == "" || text == "" {
		return text
	}
	return "container " + name + ": " + text
}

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
	// PingEngine, which goes with FindEngine, returns nil if the engine at an address answers.
	PingEngine func(ctx context.Context, address string) error
	// Secrets, if set, lists the secrets in a task that only this driver can parse, so that they can be masked.
	Secrets func(*structs.Task) []string
	// CleanHost, if set, removes what the tasks of a dead supervisor left outside its Setup.TasksDir.
	CleanHost func(tasksDir string) error
	// New makes the driver, or says why it does not work here. A supervisor calls it once for each engine.
	New func(Setup) (Driver, error)
}

// UsesEngine reports whether a container engine starts the task's processes.
func (k Kind) UsesEngine() bool { return k.FindEngine != nil }

// KeepsImages reports whether the driver takes its images from the node's own cache.
func (k Kind) KeepsImages() bool { return k.Runs == structs.Images && !k.UsesEngine() }

// Setup is what a supervisor gives to a new driver.
type Setup struct {
	// Owner names the supervisor to an engine that others may use too. It stays the same across restarts.
	Owner  string
	Engine string
	// TasksDir is shared by all drivers, and emptied when a supervisor starts. Dir is this driver's alone, and may not exist yet.
	TasksDir, Dir string
	Reaper        *process.Reaper
	// Images is for a Kind that KeepsImages. It is configured only once New has returned.
	Images *image.Store
	// Networks gives tasks network namespaces of their own. All drivers share it.
	Networks *network.Node
}

// Instance is a working driver, together with its declaration and the address of its engine, if it has one.
type Instance struct {
	Driver
	Kind
	Engine string
}
