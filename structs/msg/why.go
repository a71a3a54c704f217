package msg

import "github.com/weirflow/weir/structs"

// WhyRequest asks what a workflow waits for.
type WhyRequest struct {
	structs.WorkflowRef
	QueryOptions
}

// WhyReply has no Why if there is no workflow of that name.
type WhyReply struct {
	Why *Why
	QueryMeta
}

// Why says in plain words what keeps a workflow from finishing. It depends on the state alone, never on the clock.
type Why struct {
	Name      string
	Namespace string
	Phase     structs.Phase
	// Summary is one sentence. Notes are about the workflow, or a template, as a whole.
	Summary string
	Notes   []string
	// Waits lists unfinished steps, first those that wait for something outside themselves.
	// More counts the unfinished steps that are neither listed nor counted in a Like.
	Waits []StepWait
	More  int
	// Cycles are the deadlocks that hold the workflow up.
	Cycles []string
	// Behind names, as NAMESPACE/NAME, the other workflows that a stuck one waits for.
	Behind []string
	// Stuck is set when nothing but a person can move the workflow on.
	Stuck bool
	// Paused is set while scheduling is paused, and Suspended while the workflow is suspended.
	Paused, Suspended bool
}

// StepWait is what one unfinished step waits for.
type StepWait struct {
	Seq structs.Seq
	// Step is the step's whole name.
	Step        string
	DisplayName string
	Reason      structs.WaitReason
	// Text follows the step's name in a sentence.
	Text string
	// Until is the end of a backoff or of a suspend step's duration.
	Until structs.Time
	// Lock is the lock that holds the step up, and Place the step's place in its queue, from 1.
	Lock  string
	Place int
	// Resumable is set for a suspend step that waits.
	Resumable bool
	// Outputs are those of a suspend step that must be set before it can be resumed.
	Outputs []string
	// Like counts the further steps that wait for the same and are not listed.
	Like int
}
