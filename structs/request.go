package structs

// Receipt says what a write did.
type Receipt struct {
	// Workflow is the header of the workflow that was created or acted on, as the write left it.
	Workflow *Workflow
	Objects  []ObjectChange
	// Lock is the lock whose limit was set, or that was deleted.
	Lock *Lock
	// Node is the node that was registered, drained or purged, as the write left it.
	Node *Node
	// Token is the token that was created or revoked.
	Token *Token
	// Index is, for a collection, the FinishedIndex up to which workflows are archived. For a restore it is the restored state's new index.
	Index Index
}

// ObjectChange says what became of one object of a file.
type ObjectChange struct {
	Kind      string
	Namespace string
	Name      string
	Change    Change
	// Note says how the stored object still differs from the file. It is printed after the object's name.
	Note string `codec:",omitempty"`
}

// Change is what became of an object.
type Change string

// The changes. ChangeDiffers means that a different object of that name exists and was left alone.
const (
	ChangeCreated   Change = "created"
	ChangeUpdated   Change = "updated"
	ChangeUnchanged Change = "unchanged"
	ChangeDiffers   Change = "differs"
)

// Request remembers a write by its ID, so that a repeat gets the same answer.
type Request struct {
	ID      string
	Digest  string
	Receipt Receipt
}

func (*Request) Table() Table  { return TableRequests }
func (r *Request) Key() string { return string(newKey().text(r.ID)) }
