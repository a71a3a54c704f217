package msg

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weirflow/weir/structs"
)

// WorkflowRequest asks for a workflow, with or without its steps.
type WorkflowRequest struct {
	structs.WorkflowRef
	Steps bool
	// Brief leaves out the spec's JSON, and the outputs of an archived workflow, which would have to be unpacked. Steps overrides it.
	Brief bool
	// InParts lets a large workflow come through the Stream: first its header and spec, then its Nodes, and then any large outputs.
	InParts bool `codec:",omitempty"`
	// UnlessLarge asks only to be told of a large workflow, for a caller that would rather not open a Stream for a small one.
	UnlessLarge bool `codec:",omitempty"`
	Stream
	QueryOptions
}

// WorkflowReply has no Workflow if there is none of that name. If it is Large, the Workflow has no steps and no large outputs, or has come in parts.
type WorkflowReply struct {
	Workflow *WorkflowDetail
	Large    bool `codec:",omitempty"`
	QueryMeta
}

// WorkflowDetail holds the rows from which a workflow is shown in Argo's shape.
type WorkflowDetail struct {
	Header  *structs.Workflow
	Spec    *structs.Spec
	Globals []*structs.Global
	// Index is that of the last plan that changed the workflow. For an archived workflow it is that of the plan that finished it.
	Index structs.Index
	// Steps, if asked for, are all of them in order, hidden ones included.
	Steps []*structs.Step
	// Values holds the text of the large values that the rows refer to, by hash.
	Values map[string]string
	// Holders has, for each allocation whose artifacts the rows refer to and a drain has moved, the node that has them now.
	Holders map[structs.AllocationID]structs.NodeID
	// In a workflow that comes in parts, Locks in the first and Nodes in the others take the place of Steps.
	Locks []LockUse  `codec:",omitempty"`
	Nodes []ArgoNode `codec:",omitempty"`
	// OutputsFollow is set if Globals lacks the parameters, which are large. They come in the last parts, after one that is empty.
	OutputsFollow bool `codec:",omitempty"`
	// Large is set in a search's item that has only its metadata, because the rest must be read in parts.
	Large bool `codec:",omitempty"`
}

// ArgoNode is a step, with all that Argo's node for it says about other steps.
type ArgoNode struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Step           *structs.Step
	ID, BoundaryID string
	// Scope is that of its boundary's template.
	Scope string
	// Children are the IDs of the nodes that run next, of which the last Hooks are its own hooks.
	Children []string
	Hooks    int
	// Outbound are the IDs of the last nodes inside it, and Members those of its containerSet's members.
	Outbound, Members []string
	Progress          structs.Progress
	// Retried is set if its parent is a retry step.
	Retried bool
}

// LockUse is a workflow's part in a lock. Holders are named as Argo does.
type LockUse struct {
	Name    string
	Holders []string
	Awaited bool
}

// Text returns a value's text, whether the row holds it or only its hash.
func (d *WorkflowDetail) Text(value structs.Value) string {
	if value.Hash == "" {
		return value.Text
	}
	return d.Values[value.Hash]
}

// WorkflowFilter selects the workflows that meet every condition which is set.
type WorkflowFilter struct {
	Phases []structs.Phase
	// Selector is a Kubernetes label selector.
	Selector string
	// Name, Prefix, Contains and NotNames test the workflow's name.
	Name, Prefix, Contains  string
	NotNames, NotNamespaces []string
	UID                     string

	Created, Started, Finished Period
}

// PassesName applies the conditions that are about names and namespaces.
func (f *WorkflowFilter) PassesName(namespace, name string) bool {
	return name == cmp.Or(f.Name, name) && strings.HasPrefix(name, f.Prefix) && strings.Contains(name, f.Contains) &&
		!slices.Contains(f.NotNames, name) && !slices.Contains(f.NotNamespaces, namespace)
}

// Period is the time between two instants. An instant that is zero leaves that end open.
type Period struct{ After, Before structs.Time }

// Holds reports whether t lies within the period. A zero t, which has not happened yet, lies only in the period that is open at both ends.
func (p Period) Holds(t structs.Time) bool {
	return p == Period{} || t != 0 && t > p.After && (p.Before == 0 || t < p.Before)
}

// WorkflowsRequest asks for a page of workflows, newest first.
type WorkflowsRequest struct {
	ListRequest
	WorkflowFilter
	Archived bool
}

// ListedWorkflow is an item of a list of workflows. Its Spec holds only the metadata.
type ListedWorkflow struct {
	Header *structs.Workflow
	Spec   *structs.Spec
}

// SearchRequest asks for a page of workflows in Argo's order: the unfinished ones and then the others, each newest first.
// Within the page, the last to finish comes first. The archive is always included.
type SearchRequest struct {
	ListRequest
	WorkflowFilter
	OnlyArchived bool
	// Skip passes over the first matches, for callers that page by offset.
	Skip  int
	Depth Depth
	// Count asks for the reply's Remaining, which takes a read of every match.
	Count bool `codec:",omitempty"`
	// InParts lets the reply have Large items.
	InParts bool `codec:",omitempty"`
}

// Depth says how much of each workflow is wanted.
type Depth uint8

// Each depth adds to the one before.
const (
	DepthMetadata Depth = iota
	DepthSpec
	DepthSteps
)

// SearchReply is a page, which ends early if its workflows are large. Remaining counts the matches after it.
type SearchReply struct {
	Page[*WorkflowDetail]
	Remaining int
}

// LabelsRequest asks for the label keys of the archived workflows, or for the values of Key. They come sorted, in one page.
type LabelsRequest struct {
	ListRequest
	Key string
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

// Why says in plain words what keeps a workflow from finishing. It depends on the state alone, never on the clock.
type Why struct {
	Name      string
	Namespace string
	Phase     structs.Phase
	// Summary is one sentence. Notes are about the workflow, or a template, as a whole.
	Summary string
	Notes   []string
	// Waits lists unfinished steps, first those that wait for something outside themselves.
	// More counts the unfinished steps that are neither listed nor counted in a listed step's Like.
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
	// Like counts the further steps that wait for the same thing and are not listed.
	Like int
}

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

// ResumeEvent undoes a SuspendEvent. If the workflow is not suspended, it ends every waiting suspend step as Succeeded instead.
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
