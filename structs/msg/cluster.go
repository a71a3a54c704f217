package msg

import "github.com/weirflow/weir/structs"

// LeaderReply has the leader's RPC address, or none if no leader is known.
type LeaderReply struct{ Address string }

// CheckReply is the outcome of checking the invariants on the state.
type CheckReply struct {
	Workflows int
	Steps     int
	Breaches  []string
	// Digest is a hash of all rows. Servers at one index have equal digests.
	Digest string
	QueryMeta
}

// CollectRequest moves every finished workflow to the archive. It is answered once that is done.
type CollectRequest struct{ RequestID string }

// CollectEvent moves every finished workflow to the archive, over as many plans as that takes.
type CollectEvent struct{}

func (CollectEvent) event() {}

// PauseRequest pauses or resumes scheduling.
type PauseRequest struct {
	RequestID string
	Paused    bool
}

// PauseEvent pauses or resumes scheduling.
type PauseEvent struct{ Paused bool }

func (PauseEvent) event() {}

func (PauseEvent) nodeEvent() {}

// SchedulerReply says whether scheduling is paused.
type SchedulerReply struct {
	Paused bool
	QueryMeta
}

// BackupReply holds a backup of the whole state.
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
