package msg

import (
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// Write is one entry of the leader's inbox.
type Write struct {
	// RequestID, if set, makes the write take effect once however often it is sent.
	// Digest stands for its content, so that an ID used again for something else is refused.
	RequestID string
	Digest    string
	Event     Event
}

// Event is something that happened, already parsed and validated. Events are not replicated; the plans that they cause are.
type Event interface{ event() }

// SubmitEvent creates a workflow, and those of its file's other objects that do not exist.
type SubmitEvent struct {
	Namespace  string
	Metadata   spec.ObjectMeta
	JSON       []byte
	Linked     []byte
	Program    *program.Program
	ConfigMaps []*structs.ConfigMap
	Secrets    []*structs.Secret
	Objects    []*structs.Object
	// Apply updates those that do exist. Without it, a ConfigMap or a Secret with other values refuses the event; Uses has the exceptions.
	Apply bool
	Uses  structs.EntryUses
	// Templates are those that the workflow was linked with in place of the stored ones.
	Templates []*structs.Object
	// Replace moves a finished workflow of the same name to the archive.
	Replace bool
	// Copy, if set, is the run that the workflow carries on from, as `resubmit --memoized` asks.
	Copy *structs.Copy
}

// Stores returns what the submission does to its file's other objects.
func (e *SubmitEvent) Stores() *ApplyEvent {
	return &ApplyEvent{ConfigMaps: e.ConfigMaps, Secrets: e.Secrets, Objects: e.Objects, CreateOnly: !e.Apply}
}

// ApplyEvent creates objects, and updates those that exist unless CreateOnly is set.
type ApplyEvent struct {
	ConfigMaps []*structs.ConfigMap
	Secrets    []*structs.Secret
	Objects    []*structs.Object
	CreateOnly bool
	// Replaces, if set, refuses the event unless each of its Objects exists, and unless it is zero, with that Version.
	Replaces *structs.Index
}

// DeleteConfigMapEvent removes a ConfigMap.
type DeleteConfigMapEvent struct{ Namespace, Name string }

// DeleteSecretEvent removes a Secret.
type DeleteSecretEvent struct{ Namespace, Name string }

// NameTaken is the refusal of a new workflow whose name another has.
func NameTaken(r structs.WorkflowRef) *Error {
	return Errorf(CodeAlreadyExists, "workflow %s already exists in namespace %s", r.Name, r.Namespace)
}

// ShutdownEvent stops or terminates a workflow.
type ShutdownEvent struct {
	structs.WorkflowRef
	Strategy structs.Shutdown
}

// DeleteEvent hides a workflow at once, and then terminates and removes it.
type DeleteEvent struct{ structs.WorkflowRef }

// SuspendEvent lets no further step of a workflow start.
type SuspendEvent struct{ structs.WorkflowRef }

// ResumeEvent undoes a SuspendEvent, and ends every waiting suspend step as Succeeded.
type ResumeEvent struct{ structs.WorkflowRef }

// SetEvent changes the waiting suspend steps that its selector matches, of which there must be one.
type SetEvent struct {
	structs.WorkflowRef
	structs.Setting
}

// RetryEvent runs the failed parts of a finished workflow again. One in the archive leaves it.
type RetryEvent struct {
	structs.WorkflowRef
	// Selector, with RestartSuccessful, also reruns the steps that it matches.
	RestartSuccessful bool
	Selector          string
	Parameters        []structs.NamedText
}

// LimitEvent sets a semaphore's limit. Lock is a full name, or as much of one as is unique in the namespace.
type LimitEvent struct {
	Namespace, Lock string
	Limit           int
	Expect          Expectation
}

// Expectation is what a write takes for granted about its object.
type Expectation uint8

// The zero value expects nothing.
const (
	ExpectAbsent Expectation = iota + 1
	ExpectPresent
)

// DeleteLockEvent removes a semaphore that is not in use: a database one, or by its full name a ConfigMap's entry.
type DeleteLockEvent struct{ Namespace, Lock string }

// CollectEvent moves every finished workflow to the archive, over as many plans as that takes.
type CollectEvent struct{}

func (SubmitEvent) event()          {}
func (ApplyEvent) event()           {}
func (DeleteConfigMapEvent) event() {}
func (DeleteSecretEvent) event()    {}
func (ShutdownEvent) event()        {}
func (DeleteEvent) event()          {}
func (SuspendEvent) event()         {}
func (ResumeEvent) event()          {}
func (SetEvent) event()             {}
func (RetryEvent) event()           {}
func (LimitEvent) event()           {}
func (DeleteLockEvent) event()      {}
func (CollectEvent) event()         {}

// Outcome is the answer to a write. A refused write changes nothing.
type Outcome struct {
	structs.Receipt
	Err *Error
}

// UnsuspendEvent undoes a SuspendEvent. Unlike a ResumeEvent it never ends a suspend step, even if the workflow is not suspended.
type UnsuspendEvent struct{ structs.WorkflowRef }

func (UnsuspendEvent) event() {}
