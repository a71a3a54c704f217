package inventory

import (
	"fmt"
	"math"
	"time"

	"github.com/weirflow/weir/client/internal/budget"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Budget bounds the room that finished allocations take.
type Budget = budget.Budget

// Unbounded evicts nothing.
var Unbounded = Budget{Bytes: math.MaxInt64}

// FormatBytes spells a size as the flag takes it.
func FormatBytes(n int64) string { return budget.Format(n) }

func (v *Inventory) configured() (int64, error) {
	space, err := disk.SpaceOf(v.dir.Root)
	return v.budget.Of(space), err
}

// Usage says how much of its budget the node uses, and what it has evicted since Open.
func (v *Inventory) Usage() (*msg.DiskUsage, error) {
	queues, err := v.queues()
	if err != nil {
		return nil, err
	}
	budget, err := v.configured()
	if err != nil {
		return nil, err
	}
	var uses [kinds]msg.DiskUse
	for kind := range kinds {
		uses[kind] = msg.DiskUse{Evictions: v.evicted[kind].count.Load(), EvictedBytes: v.evicted[kind].bytes.Load()}
		for _, of := range queues {
			uses[kind].Bytes += of[kind].bytes
		}
	}
	return &msg.DiskUsage{Budget: budget, Logs: uses[Logs], Artifacts: uses[Artifacts]}, nil
}

// Eviction says when and why a node removed a folder. It is stored as an array, so new fields go last.
type Eviction struct {
	_struct struct{} `codec:",toarray"` //nolint:unused // read by the codec

	// At is zero for a log that the first release removed.
	At structs.Time
	// Budget is what was exceeded, in bytes.
	Budget int64
}

// String is what a user who asks for the data is told, after "the log was" or "the artifact was".
func (e *Eviction) String() string {
	if e.At == 0 {
		return "evicted before its node was upgraded, by the first release's bounds on the age, count and size of logs"
	}
	return fmt.Sprintf("evicted at %s, because its node held more logs and artifacts than its -disk-budget of %s", e.At.Std().Format(time.RFC3339), FormatBytes(e.Budget))
}

// Dropped stands for the Eviction of an allocation whose entry has been dropped.
const Dropped = "evicted for its node's -disk-budget, so long ago that the node no longer has the record"
