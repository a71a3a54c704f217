package structs

// BackupPart is a piece of a compressed snapshot, on its way through the log to become the state.
type BackupPart struct {
	Seq  uint64
	Data []byte
}

func (*BackupPart) Table() Table  { return TableBackupParts }
func (p *BackupPart) Key() string { return string(newKey().number(p.Seq)) }
