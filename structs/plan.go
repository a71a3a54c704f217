package structs

// Plan is all the changes of one scheduler pass, committed as one Raft entry.
type Plan struct {
	// Follows is the index that the pass saw. At any other index the plan is rejected, which fences a deposed leader.
	Follows Index
	Puts    []Row
	Deletes []RowKey
	// Bumps are the scopes whose version becomes the plan's index.
	Bumps []Scope
	// Drops are the scopes whose object is gone. Their version rows go, and ScopeDeletions is bumped.
	Drops []Scope
	// Restores, in a plan of no rows, replaces the state by the backup that its BackupPart rows hold.
	Restores bool
}

// Index is the cluster's index once the plan is applied.
func (p *Plan) Index() Index { return p.Follows + 1 }

// RowKey names a row.
type RowKey struct {
	Table Table
	Key   string
}

// BackupPart is a piece of a compressed snapshot, on its way through the log to become the state.
type BackupPart struct {
	Seq  uint64
	Data []byte
}

func (*BackupPart) Table() Table  { return TableBackupParts }
func (p *BackupPart) Key() string { return string(newKey().number(p.Seq)) }
