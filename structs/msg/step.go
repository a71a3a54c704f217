package msg

import "github.com/weirflow/weir/structs"

// StepRequest asks for all about one step.
type StepRequest struct {
	structs.WorkflowRef
	Seq structs.Seq
	QueryOptions
}

// StepReply has no Workflow if there is none of that name, and no Step if that has none of the number.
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

// StepsRequest asks for a page of a workflow's steps.
type StepsRequest struct {
	structs.WorkflowRef
	PageOptions
	// Parent, unless zero, keeps only that step's children. Phases, if any, are the ones to keep.
	Parent structs.Seq
	Phases []structs.Phase
	// Unpaged lifts the page's limit, for callers that know nothing of pages.
	Unpaged bool
	QueryOptions
}

// OutlineRequest asks for a workflow's tree, with few of the children of any step that has more than Fold.
type OutlineRequest struct {
	structs.WorkflowRef
	Fold int
	// Open are steps that list more.
	Open []structs.Seq
	QueryOptions
}

// ChangesRequest asks for the steps, hidden ones included, that were written after its index.
// The reply may hold others too, and at index 0 holds all.
type ChangesRequest struct {
	structs.WorkflowRef
	QueryOptions
}

// StepsReply holds some of a workflow's steps. It has no Header if there is no workflow of that name.
type StepsReply struct {
	Header *structs.Workflow
	Page[*structs.Step]
	// Folded names the steps of an outline whose children are not all there.
	Folded map[structs.Seq]bool
}

// PlacedStep is a step that has an allocation, and its workflow.
type PlacedStep struct {
	Header *structs.Workflow
	Step   *structs.Step
}

// SketchRequest asks for what a workflow's picture holds, with some steps unfolded and others folded.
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

// Link says that the shapes To run after the shapes From. Both are indexes in the panel, and To are the higher.
type Link struct{ From, To []int }

// Shape is a box that has no place yet.
type Shape struct {
	Key, Title string
	// Step is nil for a call that has not been reached. Attempt is a retry step's latest.
	Step, Attempt *structs.Step
	Wait          *StepWait
	// Inside makes it a frame. Folded is set if some or all of its children are left out.
	Inside *Panel
	Folded bool
}

// StepArtifactRequest asks for part of an artifact that a step has saved, or with Input was given.
type StepArtifactRequest struct {
	structs.WorkflowRef
	// ArgoID, if set, names the step instead of Step.
	Step     structs.Seq
	ArgoID   string
	Artifact string
	Input    bool
	// SHA256, if set, must be the artifact's, so that the parts of one download are of one artifact.
	SHA256 string
	Offset int64
	QueryOptions
}

// StepArtifactReply is a part, and the artifact that it is of.
type StepArtifactReply struct {
	Step     structs.Seq
	Artifact structs.Artifact
	Part     ArtifactReply
}
