package msg

import "github.com/weirflow/weir/structs"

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
type RestoreReply struct{ Index structs.Index }
