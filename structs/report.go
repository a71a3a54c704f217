package structs

import (
	"strconv"
	"strings"

	"github.com/weirflow/weir/structs/limits"
)

// AllocationReport is what a node says of an allocation. It may be sent any number of times.
type AllocationReport struct {
	ID     AllocationID
	Driver string
	// ImageIgnored is set when the task has an image that the driver does not use.
	ImageIgnored bool
	// StartedAt is zero if the process never started.
	StartedAt Time
	// Message says what a task that has not started is waiting for, such as the pull of an image.
	Message string
	// Notes name the parts of the task that the node could not honour, such as its limits.
	Notes []string
	// Progress is the last N/M that the task wrote.
	Progress string
	// Ready is set once a daemon's containers have all been ready. Address is then the IP at which other tasks reach it.
	Ready   bool
	Address string
	// OwnNetwork says that Address is that of the task's own network, and so holds only on this node.
	OwnNetwork bool `codec:",omitempty"`
	// Containers has an entry for each of the task's further containers that has started or ended.
	Containers []ContainerReport
	// End is nil while the task runs.
	End *TaskEnd
}

// ContainerReport is the state of one of Task.Containers.
type ContainerReport struct {
	Name                  string
	StartedAt, FinishedAt Time
	// ExitCode is nil until the container has ended, and if it never ran. Detail explains that, or the code.
	ExitCode *int
	Detail   string
}

// HTTPResponse is the answer to Task.Request, whose body is the Result.
type HTTPResponse struct {
	Status  int
	Headers map[string][]string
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
	// NeverStarted promises that no process or request of the task began or ever will, and that the task itself is not the cause.
	// The servers then place it again without using an attempt. Nodes of the first release never set it.
	NeverStarted bool `codec:",omitempty"`
	// Interrupted says that the node gave the task up on purpose, as when it shuts down. Error says why.
	// Every retryPolicy retries such a task. If it never started, that counts as declined and not as a fault.
	Interrupted bool `codec:",omitempty"`
	// Outputs has an entry for each of the task's output files.
	Outputs []OutputValue
	// Result is standard output, less one trailing newline, if the task asked for it. Check ResultFlaw before using it.
	// A result above limits.ParameterBytes is cut to just above that limit.
	Result string
	// ResultUncut is set by every node except those of the first release, which keep only the end of a long result.
	ResultUncut bool
	// ResultHasGap says that the driver may have missed a part of the output.
	ResultHasGap bool
	// Container names the container that ExitCode is of, unless that is the main one.
	Container string
	// Artifacts has an entry for each of Task.Artifacts, and for Task.Log.
	Artifacts []SavedArtifact
	// Response is set, with the ExitCode 0, if an HTTP request was answered with any status. Otherwise the code is 1, and Detail has the cause.
	Response *HTTPResponse
	// LogTail is the end of the log, if the task has printed anything and its step may fail.
	LogTail *LogTail `codec:",omitempty"`
}

// OutputValue is an output file's content less one trailing newline, or else why it could not be read.
type OutputValue struct {
	Name    string
	Value   string
	Problem string
	// TooLarge says that the file exceeds a limit. The parameter's default must not hide that.
	TooLarge bool
}

// Flaw says why a task's result is incomplete, and so must not be used.
type Flaw uint8

const (
	// FlawTooLarge exceeds limits.ParameterBytes.
	FlawTooLarge Flaw = iota + 1
	// FlawGap may lack a part that the driver missed.
	FlawGap
	// FlawCut was cut to CutResultBytes by a node of format 1.
	FlawCut
)

// CutResultBytes is how much of a longer result was kept in format 1.
const CutResultBytes = 256 << 10

// ResultFlaw is zero if the result is whole.
func (e *TaskEnd) ResultFlaw() Flaw {
	switch {
	case len(e.Result) > limits.ParameterBytes.Max:
		return FlawTooLarge
	case e.ResultHasGap:
		return FlawGap
	case !e.ResultUncut && len(e.Result) == CutResultBytes:
		return FlawCut
	default:
		return 0
	}
}

// Progress is how many tasks are done of how many, which Argo shows as N/M.
type Progress struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Done, Total int
}

func (p Progress) Plus(other Progress, times int) Progress {
	return Progress{Done: p.Done + times*other.Done, Total: p.Total + times*other.Total}
}

func (p Progress) String() string { return strconv.Itoa(p.Done) + "/" + strconv.Itoa(p.Total) }

// ParseProgress reads N/M, where M is above 0 and at least N.
func ParseProgress(text string) (done, total int, ok bool) {
	before, after, _ := strings.Cut(text, "/")
	n, errDone := strconv.ParseUint(before, 10, 31)
	m, errTotal := strconv.ParseUint(after, 10, 31)
	return int(n), int(m), errDone == nil && errTotal == nil && m > 0 && n <= m
}

// OwnProgress is what a task that reports its own N/M adds to the workflow's progress, in which it already counts as one task.
// A task that has succeeded counts as M/M.
func (s *Step) OwnProgress() Progress {
	done, total, ok := ParseProgress(s.Progress)
	switch {
	case !ok:
		return Progress{}
	case s.Phase == PhaseSucceeded:
		return Progress{Done: total - 1, Total: total - 1}
	default:
		return Progress{Done: done, Total: total - 1}
	}
}

// Progress sums the tasks that exist so far.
func (w *Workflow) Progress() Progress {
	return Progress{Done: w.TasksDone, Total: w.Tasks}.Plus(w.OwnProgress, 1)
}
