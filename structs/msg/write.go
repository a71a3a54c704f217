package msg

import "github.com/weirflow/weir/structs"

// ObjectRequest asks for an action on a named object.
type ObjectRequest struct {
	RequestID string
	Namespace string
	Name      string
	// Archived makes Name that of a workflow in the archive, or its UID.
	Archived bool
}

func (r *ObjectRequest) InNamespace() string { return r.Namespace }

// Ref names the workflow that the request is about.
func (r *ObjectRequest) Ref() structs.WorkflowRef {
	return structs.WorkflowRef{Namespace: r.Namespace, Name: r.Name, Archived: r.Archived}
}

// Write is one entry of the leader's inbox.
type Write struct {
	// RequestID, if set, makes the write take effect once however often it is sent.
	// Digest is a hash of the request, so that an ID which is used again for another request is refused.
	RequestID string
	Digest    string
	Event     Event
}

// Event is something that happened, already parsed and validated. Events are not replicated; the plans that they cause are.
// A type becomes an Event through a marker method, which stands under its declaration.
type Event interface{ event() }

// Outcome is the answer to a write. A refused write changes nothing.
type Outcome struct {
	structs.Receipt
	Err *Error
}
