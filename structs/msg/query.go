package msg

import (
	"time"

	"github.com/weirflow/weir/structs"
)

// QueryOptions are common to every read.
type QueryOptions struct {
	// Index, unless zero, parks the query until its answer's index is above it, for at most Wait.
	Index structs.Index
	Wait  time.Duration
	// Stale lets any server answer from what it has.
	Stale bool
}

// Query is a request that changes nothing, and so may be sent again. Embedding QueryOptions makes one.
type Query interface{ Options() QueryOptions }

// Options implements Query.
func (o QueryOptions) Options() QueryOptions { return o }

// QueryMeta comes with every answer, "not found" included.
type QueryMeta struct {
	Index       structs.Index
	KnownLeader bool
	LastContact time.Duration
}
