package msg

import (
	"time"

	"github.com/weirflow/weir/structs"
)

// StepLogsRequest asks the servers for part of the log of a step's task.
type StepLogsRequest struct {
	Namespace string
	Workflow  structs.WorkflowID
	Step      structs.Seq
	Part      LogsRequest
	Stale     bool
}

func (r *StepLogsRequest) InNamespace() string { return r.Namespace }

// Options implements Query.
func (r *StepLogsRequest) Options() QueryOptions { return QueryOptions{Stale: r.Stale} }

// LogsRequest asks a node for part of an allocation's log.
type LogsRequest struct {
	Node       structs.NodeID
	Allocation structs.AllocationID
	// Offset is 0 or an earlier reply's Next. Lines that were rotated away are skipped.
	Offset int64
	// Tail, if positive, starts at the last Tail lines instead.
	Tail int
	// Wait is how long to wait for a line or for the end of the task, even if the node has not heard of the task yet.
	Wait time.Duration
}

// Options implements Query.
func (*LogsRequest) Options() QueryOptions { return QueryOptions{} }

// LogsReply is a bounded part of a log.
type LogsReply struct {
	Lines []LogLine
	Next  int64
	// More is set if further lines are there already. Ended is set if none will ever follow.
	More  bool
	Ended bool
	// Away, if set, says why the log cannot be read. That is temporary unless Ended is set.
	Away string
}

// LogLine is one line of a task's output, without its newline.
type LogLine struct {
	At     structs.Time
	Stderr bool
	Text   string
	// AfterGap is set if the lines before this one were rotated away before they were read.
	AfterGap bool
	// Partial is set if the main container's line was too long, and goes on in its next line of the same stream.
	Partial bool
}

// GapNotice stands for the missing lines where a log is written as plain text.
const GapNotice = "weir: earlier lines were dropped: the log outgrew what a node keeps"
