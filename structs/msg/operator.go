package msg

import (
	"time"

	"github.com/weirflow/weir/structs"
)

// LeaderReply has the leader's RPC address, or none if no leader is known.
type LeaderReply struct{ Address string }

// CollectRequest moves every finished workflow to the archive. It is answered once that is done.
type CollectRequest struct{ RequestID string }

// CheckReply is the outcome of checking the invariants on the state at its index.
type CheckReply struct {
	Workflows int
	Steps     int
	Breaches  []string
	// Digest stands for all rows. Servers at one index have equal digests.
	Digest string
	QueryMeta
}

// DrainRequest drains the node that it names, as a DrainEvent does.
type DrainRequest struct {
	ObjectRequest
	Deadline *time.Duration
	Undo     bool
}

// PauseRequest pauses or resumes scheduling.
type PauseRequest struct {
	RequestID string
	Paused    bool
}

// SchedulerReply says whether scheduling is paused.
type SchedulerReply struct {
	Paused bool
	QueryMeta
}

// DrainReply is the node, and what will be missed while it is away.
type DrainReply struct {
	Node     *structs.Node
	Warnings []string
}
