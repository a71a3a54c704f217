package structs

// BackupPart is a piece of a compressed snapshot, on its way through the log to become the state.
type BackupPart struct {
	Seq  uint64
	Data []byte
}

func (*BackupPart) Table() Table  { return TableBackupParts }
func (p *BackupPart) Key() string { return string(newKey().number(p.Seq)) }

// BackupReply is the whole state at its index.
type BackupReply struct {
	Data []byte
	QueryMeta
}

// RestoreRequest replaces the state by a backup's.
type RestoreRequest struct {
	RequestID string
	Data      []byte
}

// RestoreReply gives the index at which the state goes on.
type RestoreReply struct{ Index Index }
