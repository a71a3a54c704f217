package msg

import "github.com/weirflow/weir/structs"

// FileRequest carries a YAML or JSON file.
type FileRequest struct {
	RequestID string
	// Namespace is that of the objects which name none.
	Namespace string
	// File is what faults call the file.
	File string
	Data []byte
	// FailFastStrategy, if set, overrides that of a submitted workflow.
	FailFastStrategy string
	// DryRun answers a submission with the workflow that it would create, and stores nothing.
	DryRun bool
	// Apply lets a submission update the file's stored objects.
	Apply bool
}

// LintRequest asks for the faults of a file. They come as a refusal.
type LintRequest struct {
	FileRequest
	// Submit also refuses what a submission of each of the file's workflows would.
	Submit bool
	QueryOptions
}

// LintReply holds the warnings about a file that has no faults.
type LintReply struct{ Warnings []Fault }

// ObjectRequest asks for an action on a named object.
type ObjectRequest struct {
	RequestID string
	Namespace string
	Name      string
	// Archived makes Name that of a workflow in the archive, or its UID.
	Archived bool
}

// Ref names the workflow that the request is about.
func (r *ObjectRequest) Ref() structs.WorkflowRef {
	return structs.WorkflowRef{Namespace: r.Namespace, Name: r.Name, Archived: r.Archived}
}

// SetRequest changes the waiting suspend steps that its selector matches.
type SetRequest struct {
	ObjectRequest
	structs.Setting
}

// RetryRequest runs the failed parts of a finished workflow again. If there is none of that name, it looks in the archive.
type RetryRequest struct {
	ObjectRequest
	RestartSuccessful bool
	Selector          string
	Parameters        []structs.NamedText
}

// ResubmitRequest starts a new workflow from the spec of another, which it finds as a RetryRequest does.
type ResubmitRequest struct {
	ObjectRequest
	Memoized   bool
	Parameters []structs.NamedText
}

// ActionReply is a workflow, without its steps, as a write left it.
type ActionReply struct {
	Workflow *WorkflowDetail
	Warnings []Fault
}

// WorkflowRequest asks for a workflow, with or without its steps.
type WorkflowRequest struct {
	structs.WorkflowRef
	Steps bool
	// Brief, without Steps, leaves out the spec's JSON, and the outputs of an archived workflow, which are kept in chunks.
	Brief bool
	QueryOptions
}

// WorkflowReply has no Workflow if there is none of that name.
type WorkflowReply struct {
	Workflow *WorkflowDetail
	QueryMeta
}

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

// StepLogsRequest asks the servers for part of the log of a step's task.
type StepLogsRequest struct {
	Namespace string
	Workflow  structs.WorkflowID
	Step      structs.Seq
	Part      LogsRequest
	Stale     bool
}

// Options implements Query.
func (r *StepLogsRequest) Options() QueryOptions { return QueryOptions{Stale: r.Stale} }

// PlacedStep is a step that has an allocation, and its workflow.
type PlacedStep struct {
	Header *structs.Workflow
	Step   *structs.Step
}
