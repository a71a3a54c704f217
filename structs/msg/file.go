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

func (SubmitEvent) event() {}

// Stores returns what the submission does to its file's other objects.
func (e *SubmitEvent) Stores() *ApplyEvent {
	return &ApplyEvent{ConfigMaps: e.ConfigMaps, Secrets: e.Secrets, Objects: e.Objects, CreateOnly: !e.Apply}
}

// NameTaken is the refusal of a new workflow whose name another has.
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
	// Replaces, if set, refuses the event unless each of its Objects exists, and unless it is zero, with that Version.
	Replaces *structs.Index
}

func (ApplyEvent) event() {}

// ApplyReply says what became of each object.
type ApplyReply struct {
	Objects  []structs.ObjectChange
	Warnings []Fault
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
