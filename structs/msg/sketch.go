package msg

import "github.com/weirflow/weir/structs"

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
