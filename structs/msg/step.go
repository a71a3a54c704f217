package msg

import (
	"time"

	"github.com/weirflow/weir/structs"
)

type StepRequest struct {
	structs.WorkflowRef
	Seq structs.Seq
	QueryOptions
}

// StepReply has no Workflow if there is none of that name, and no Step if the workflow has none of that number.
type StepReply struct {
	// Workflow holds the values that the steps refer to, and the spec only if they have artifacts.
	Workflow *WorkflowDetail
	Step     *structs.Step
	// Attempts are those of a retry step, or of the one that Step is an attempt of.
	Attempts []*structs.Step
	Wait     *StepWait
	Supplied []Supplied
	QueryMeta
}

// Supplied is an output parameter that a person may set.
type Supplied struct {
	Name        string
	Default     *string
	Enum        []string
	Description string
}

type StepsRequest struct {
	structs.WorkflowRef
	PageOptions
	// Parent, unless zero, keeps only that step's children. Phases, if any, are the ones to keep.
	Parent structs.Seq
	Phases []structs.Phase
	// Unpaged lists all steps at once, which only agents of the first release ask for.
	Unpaged bool
	QueryOptions
}

// OutlineRequest asks for a workflow's tree of steps. A step with more than Fold children lists only a few of them.
type OutlineRequest struct {
	structs.WorkflowRef
	Fold int
	// Open names the steps that list more of their children.
	Open []structs.Seq
	QueryOptions
}

// ChangesRequest asks for the steps, hidden ones included, that were written after its index.
// The reply may hold others too, and at index 0 holds all.
type ChangesRequest struct {
	structs.WorkflowRef
	// InParts and UnlessLarge are as in a WorkflowRequest, for a reply that would hold all steps. Each part has the Header and some Steps.
	InParts, UnlessLarge bool `codec:",omitempty"`
	Stream
	QueryOptions
}

// StepsReply holds some of a workflow's steps. It has no Header if there is no workflow of that name.
type StepsReply struct {
	Header *structs.Workflow
	Page[*structs.Step]
	// Folded names the steps of an outline whose children are not all there.
	Folded map[structs.Seq]bool
	// Large is set if the steps are left out, because of InParts or UnlessLarge.
	Large bool `codec:",omitempty"`
}

// PlacedStep is a step that has an allocation, and its workflow.
type PlacedStep struct {
	Header *structs.Workflow
	Step   *structs.Step
}

// SketchRequest asks for the contents of a workflow's picture, with the steps in Open unfolded and those in Close folded.
type SketchRequest struct {
	structs.WorkflowRef
	Open, Close []structs.Seq
	QueryOptions
}

// SketchReply has no Header if there is no workflow of that name.
type SketchReply struct {
	Header *structs.Workflow
	Canvas *Panel
	QueryMeta
}

// Panel is a part of a workflow's picture that is laid out by itself: the canvas, or the inside of a frame.
type Panel struct {
	Shapes []*Shape
	Links  []Link
	// Grid is set for a loop's items, whose only links lead to their hooks.
	Grid bool
}

// Link says that the shapes To run after the shapes From. Both hold indexes into the panel's Shapes, and those in To are higher.
type Link struct{ From, To []int }

// Shape is a box of the picture before it is laid out.
type Shape struct {
	Key, Title string
	// Step is nil for a call that has not been reached. Attempt is a retry step's latest.
	Step, Attempt *structs.Step
	Wait          *StepWait
	// Inside, if set, makes the shape a frame. Folded is set if some or all of its children are left out.
	Inside *Panel
	Folded bool
}

// StepArtifactRequest asks for part of a step's output artifact, or with Input of an input artifact.
type StepArtifactRequest struct {
	structs.WorkflowRef
	// ArgoID, if set, names the step in place of Step.
	Step     structs.Seq
	ArgoID   string
	Artifact string
	Input    bool
	// SHA256, if set, must match the artifact's, so that all parts of a download come from the same artifact.
	SHA256 string
	Offset int64
	QueryOptions
}

// StepArtifactReply holds a part of an artifact, and describes the whole.
type StepArtifactReply struct {
	Step     structs.Seq
	Artifact structs.Artifact
	Part     ArtifactReply
}

// StepLogsRequest asks the servers for part of the log of a step's task.
type StepLogsRequest struct {
	Namespace string
	Workflow  structs.WorkflowID
	Step      structs.Seq
	Part      LogsRequest
	Stale     bool
}

func (r *StepLogsRequest) InNamespace() string   { return r.Namespace }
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
	// Unfinished asks for the lines that lack their newlines too. The wait then also ends once their version differs from Seen.
	Unfinished bool         `codec:",omitempty"`
	Seen       structs.Time `codec:",omitempty"`
}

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
	// Evicted, if set, says when and why the node removed the log to stay within its disk budget. Ended is then set too.
	Evicted string `codec:",omitempty"`
	// Unfinished follows the last of the lines. It has the text so far of at most one line for each stream. Each comes again once it is whole.
	Unfinished []LogLine `codec:",omitempty"`
}

// UnfinishedVersion changes whenever Unfinished does. It is zero if there are no such lines.
func (r *LogsReply) UnfinishedVersion() (version structs.Time) {
	for _, line := range r.Unfinished {
		version += line.At
	}
	return version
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
