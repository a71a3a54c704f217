package structs

import (
	"strconv"
	"time"
)

// AllocationID identifies an allocation and is its fencing token. IDs rise, and start from the clock,
// so that not even a cluster that has lost its state reuses one.
type AllocationID uint64

func (id AllocationID) String() string { return strconv.FormatUint(uint64(id), 10) }

// Allocation is one live attempt to run a step's task on a node. The row goes when the end is reported;
// the step's Execution is the record that stays.
type Allocation struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	ID       AllocationID
	Node     NodeID
	Workflow WorkflowID
	Step     Seq
	Task     *Task
	// Resources are what it has reserved. Devices are its own indexes of those that are neither CPU nor memory.
	Resources Resources
	Devices   map[string][]int
	// Stop orders the node to end the task, or never to start it. Either way the node reports its end.
	Stop bool
	// Index is the last plan that changed the order.
	Index Index
	// Restored marks one that came back with a backup. It may have run since, so it is never started.
	Restored bool
}

// leaseMargin covers the kill itself. A further fiftieth covers clocks that run at different rates.
const leaseMargin = time.Second

// LapsesAfter is the silence of its node after which a leased task is certain to be gone. It is zero without a lease.
func (a *Allocation) LapsesAfter() time.Duration {
	if a.Task == nil || a.Task.Lease == 0 {
		return 0
	}
	const century = 100 * 365 * 24 * time.Hour
	wait := min(a.Task.Lease, century) + min(a.Task.Grace, century)
	return wait + wait/50 + leaseMargin
}

// AllocationKey is the key of an allocation.
func AllocationKey(node NodeID, id AllocationID) string {
	return string(newKey().text(string(node)).number(uint64(id)))
}

func (*Allocation) Table() Table  { return TableAllocations }
func (a *Allocation) Key() string { return AllocationKey(a.Node, a.ID) }

// Task is all that a node needs to run a step. Tags and $(NAME) are already expanded.
type Task struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	// Name is Argo's pod name.
	Name    string
	Image   string
	Command []string
	Args    []string
	// Script, unless empty, is saved as an executable file whose path is added as the last argument.
	Script     string
	WorkingDir string
	// Env holds NAME=value entries, each name once.
	Env     []string
	Outputs []OutputFile
	// WantsResult asks for the end of standard output in the report.
	WantsResult bool
	// Grace is the time between SIGTERM and SIGKILL.
	Grace time.Duration
	// Lease, unless zero, is how long the task may run after the sending of the last heartbeat that a leader confirmed.
	Lease  time.Duration
	Mounts []Mount
}

// Mount shows a task some files, read-only, which may hold secrets.
type Mount struct {
	// Path is absolute. It is a folder of the files, or the file itself if that has no name.
	Path  string
	Files []MountedFile
}

// MountedFile is one file of a mount.
type MountedFile struct {
	// Name is a clean path below the mount's, or empty.
	Name string
	Mode uint32
	Data string
}

// Bytes is the size of its script, files, command line and environment.
func (t *Task) Bytes() int {
	n := len(t.Script)
	for _, mount := range t.Mounts {
		for _, file := range mount.Files {
			n += len(file.Name) + len(file.Data)
		}
	}
	for _, list := range [][]string{t.Command, t.Args, t.Env} {
		for _, s := range list {
			n += len(s)
		}
	}
	return n
}

// OutputFile is a file, in the task's own view, whose content becomes an output parameter.
type OutputFile struct {
	Name string
	Path string
}

// AllocationReport is what a node says of an allocation. It may be sent any number of times.
type AllocationReport struct {
	ID     AllocationID
	Driver string
	// ImageIgnored is set when the task has an image that the driver does not use.
	ImageIgnored bool
	// StartedAt is zero if the process never started.
	StartedAt Time
	// End is nil while the task runs.
	End *TaskEnd
}

// TaskEnd is how a task ended. By then its whole process tree is gone.
type TaskEnd struct {
	At Time
	// ExitCode is 128+N after signal N, 64 if the command could not be run, and nil if there was no process to ask.
	ExitCode *int
	// Detail adds to a non-zero ExitCode, such as why the command could not be run. It never quotes the command, which may hold a secret.
	Detail string
	// Error is a fault of the node or the driver rather than of the task. It makes the step Error.
	Error string
	// Outputs has an entry for each of the task's output files.
	Outputs []OutputValue
	// Result is the end of standard output, less one trailing newline, if the task asked for it.
	Result string
}

// OutputValue is an output file's content less one trailing newline, or else why it could not be read.
type OutputValue struct {
	Name    string
	Value   string
	Problem string
	// TooLarge says that the problem is a limit of Weir's, for which no default may stand in.
	TooLarge bool
}
