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
