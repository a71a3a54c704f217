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
