package msg

import "github.com/weirflow/weir/structs"

// ActionReply holds a workflow, without its steps, as a write left it.
type ActionReply struct {
	Workflow *WorkflowDetail
	Warnings []Fault
}

// ShutdownEvent stops or terminates a workflow.
type ShutdownEvent struct {
	structs.WorkflowRef
	Strategy structs.Shutdown
}

func (ShutdownEvent) event() {}

// DeleteEvent hides a workflow at once, and then terminates and removes it.
type DeleteEvent struct{ structs.WorkflowRef }

func (DeleteEvent) event() {}

// SuspendEvent lets no further step of a workflow start.
type SuspendEvent struct{ structs.WorkflowRef }

func (SuspendEvent) event() {}

// ResumeEvent undoes a SuspendEvent, and ends every waiting suspend step as Succeeded.
type ResumeEvent struct{ structs.WorkflowRef }

func (ResumeEvent) event() {}

// UnsuspendEvent undoes a SuspendEvent. Unlike a ResumeEvent it never ends a suspend step, even if the workflow is not suspended.
type UnsuspendEvent struct{ structs.WorkflowRef }

func (UnsuspendEvent) event() {}

// SetRequest changes the waiting suspend steps that its selector matches.
type SetRequest struct {
	ObjectRequest
	structs.Setting
}

// SetEvent changes the waiting suspend steps that its selector matches. It is refused if there is none.
type SetEvent struct {
	structs.WorkflowRef
	structs.Setting
}

func (SetEvent) event() {}

// RetryRequest asks for a RetryEvent. If no workflow has the name, it looks in the archive.
type RetryRequest struct {
	ObjectRequest
	RestartSuccessful bool
	Selector          string
	Parameters        []structs.NamedText
}

// RetryEvent runs the failed parts of a finished workflow again. An archived workflow leaves the archive.
type RetryEvent struct {
	structs.WorkflowRef
	// RestartSuccessful also reruns the successful steps that Selector matches.
	RestartSuccessful bool
	Selector          string
	Parameters        []structs.NamedText
}

func (RetryEvent) event() {}

// ResubmitRequest starts a new workflow from the spec of another, which it finds as a RetryRequest does.
type ResubmitRequest struct {
	ObjectRequest
	Memoized   bool
	Parameters []structs.NamedText
}
