package structs

// FileRequest carries a YAML or JSON file.
type FileRequest struct {
	RequestID string
	// Namespace is that of the objects which name none.
	Namespace string
	// File is what faults call the file.
	File string
	Data []byte
}

// ObjectRequest asks for an action on a named object.
type ObjectRequest struct {
	RequestID string
	Namespace string
	Name      string
}

// ActionReply is a workflow, without its steps, as a write left it.
type ActionReply struct {
	Workflow *WorkflowDetail
	Warnings []Fault
}

// WorkflowRequest asks for a workflow, with or without its steps.
type WorkflowRequest struct {
	WorkflowRef
	Steps bool
	QueryOptions
}

// WorkflowReply has no Workflow if there is none of that name.
type WorkflowReply struct {
	Workflow *WorkflowDetail
	QueryMeta
}

// WorkflowsRequest asks for the workflows that pass every filter given, newest first.
type WorkflowsRequest struct {
	ListRequest
	Phases []Phase
	Prefix string
	// Selector is a list of terms about labels: k=v, k!=v, k or !k.
	Selector string
}

// ListedWorkflow is an item of a list of workflows. Its Spec holds only the metadata.
type ListedWorkflow struct {
	Header *Workflow
	Spec   *Spec
}

// StepsRequest asks for a page of a workflow's steps.
type StepsRequest struct {
	WorkflowRef
	PageOptions
	QueryOptions
}

// OutlineRequest asks for a workflow's tree, with few of the children of any step that has more than Fold.
type OutlineRequest struct {
	WorkflowRef
	Fold int
	QueryOptions
}

// ChangesRequest asks for the steps, hidden ones included, that were written after its index.
// The reply may hold others too, and at index 0 holds all.
type ChangesRequest struct {
	WorkflowRef
	QueryOptions
}

// StepsReply holds some of a workflow's steps. It has no Header if there is no workflow of that name.
type StepsReply struct {
	Header *Workflow
	Page[*Step]
	// Folded names the steps of an outline whose children are not all there.
	Folded map[Seq]bool
}

// PlacedStep is a step that has an allocation, and its workflow.
type PlacedStep struct {
	Header *Workflow
	Step   *Step
}
