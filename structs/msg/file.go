package msg

import (
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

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

// SubmitEvent creates a workflow. It also creates the other objects of its file where they do not exist.
type SubmitEvent struct {
	Namespace  string
	Metadata   spec.ObjectMeta
	JSON       []byte
	Linked     []byte
	Program    *program.Program
	ConfigMaps []*structs.ConfigMap
	Secrets    []*structs.Secret
	Objects    []*structs.Object
	// Apply also updates the objects that exist. Without it, a stored ConfigMap or Secret with other values is a conflict,
	// unless only a semaphore's limit differs, which Uses tells.
	Apply bool
	Uses  structs.EntryUses
	// Templates are those that the workflow was linked with in place of the stored ones.
	Templates []*structs.Object
	// Replace moves a finished workflow of the same name to the archive.
	Replace bool
	// Copy, if set, holds the steps of an earlier run that the workflow starts with, as `resubmit --memoized` asks.
	Copy *structs.Copy
}

func (SubmitEvent) event() {}

// Stores returns the part of the submission that stores the file's other objects.
func (e *SubmitEvent) Stores() *ApplyEvent {
	return &ApplyEvent{ConfigMaps: e.ConfigMaps, Secrets: e.Secrets, Objects: e.Objects, CreateOnly: !e.Apply}
}

// NameTaken returns the refusal of a new workflow whose name is in use.
func NameTaken(r structs.WorkflowRef) *Error {
	return Errorf(CodeAlreadyExists, "workflow %s already exists in namespace %s", r.Name, r.Namespace)
}

// ApplyRequest carries a file of objects. Its options are those of ApplyEvent.
type ApplyRequest struct {
	FileRequest
	CreateOnly bool
	Replaces   *structs.Index
}

// ApplyEvent creates objects, and updates those that exist unless CreateOnly is set.
type ApplyEvent struct {
	ConfigMaps []*structs.ConfigMap
	Secrets    []*structs.Secret
	Objects    []*structs.Object
	CreateOnly bool
	// Replaces, if set, requires each of the Objects to exist. Unless it is zero, each must also have this Version.
	Replaces *structs.Index
}

func (ApplyEvent) event() {}

// ApplyReply says what happened to each object.
type ApplyReply struct {
	Objects  []structs.ObjectChange
	Warnings []Fault
}

// LintRequest asks for a file to be checked. Any faults come back in an Error.
type LintRequest struct {
	FileRequest
	// Submit also refuses what a submission of each of the file's workflows would.
	Submit bool
	QueryOptions
}

// LintReply holds the warnings about a file that has no faults.
type LintReply struct{ Warnings []Fault }
