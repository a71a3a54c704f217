package structs

// Plan is all the changes of one scheduler pass, committed as one Raft entry.
type Plan struct {
	// Follows is the index that the pass saw. At any other index the plan is rejected, which fences a deposed leader.
	Follows Index
	Puts    []Row
	Deletes []RowKey
	// Bumps are the scopes whose version becomes the plan's index.
	Bumps []Scope
	// Drops are the scopes whose object was deleted. Their version rows are deleted, and ScopeDeletions is bumped.
	Drops []Scope
	// Restores makes the plan replace the whole state by the backup in the BackupPart rows. Such a plan has no rows of its own.
	Restores bool
}

// Index is the cluster's index once the plan is applied.
func (p *Plan) Index() Index { return p.Follows + 1 }

type RowKey struct {
	Table Table
	Key   string
}

// BackupPart is a piece of a backup that is being restored. A restore sends the pieces through Raft, so that every server has them.
type BackupPart struct {
	Seq  uint64
	Data []byte
}

func (*BackupPart) Table() Table  { return TableBackupParts }
func (p *BackupPart) Key() string { return string(newKey().number(p.Seq)) }

// Cursor marks a step whose work did not fit in a plan. How far it got is in the step's own counters.
type Cursor struct {
	Workflow WorkflowID
	Step     Seq
}

func (*Cursor) Table() Table  { return TableCursors }
func (c *Cursor) Key() string { return StepKey(c.Workflow, c.Step) }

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
	// Namespace is that of the write, or AllNamespaces for a write to the cluster as a whole. Format 1 left it empty.
	Namespace string `codec:",omitempty"`
	ID        string
	Digest    string
	Receipt   Receipt
	// Bytes is what it counts for in its namespace's Quota. That is zero for format 1, and for a restore.
	Bytes int `codec:",omitempty"`
}

func (*Request) Table() Table { return TableRequests }
func (r *Request) Key() string {
	if r.Namespace == "" {
		return string(newKey().text(r.ID))
	}
	return string(newKey().text(r.ID).text(r.Namespace))
}
