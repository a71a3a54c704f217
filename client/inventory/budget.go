package inventory

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Budget bounds the room that finished allocations take, in bytes or as a share of the file system. The zero value is the default.
type Budget struct {
	Bytes   int64
	Percent float64
}

// Unbounded evicts nothing.
var Unbounded = Budget{Bytes: math.MaxInt64}

const defaultPercent = 20

// Set reads a flag's value, such as 50Gi or 10%.
func (b *Budget) Set(text string) error {
	var parsed Budget
	var err error
	if share, isShare := strings.CutSuffix(text, "%"); isShare {
		parsed.Percent, err = strconv.ParseFloat(share, 64)
	} else {
		parsed.Bytes, err = spec.ParseAmount(structs.ResourceMemory, text)
	}
	// A bare 50, or 500m for 500M, is a slip that would evict everything.
	if valid := parsed.Bytes >= 1<<20 || (parsed.Percent > 0 && parsed.Percent <= 100); err != nil || !valid {
		return errors.New("it is neither a size of at least 1Mi, such as 50Gi, nor a share of the file system, such as 10%")
	}
	*b = parsed
	return nil
}

func (b *Budget) Type() string { return "size" }

func (b *Budget) String() string {
	switch {
	case b.Bytes > 0:
		return FormatBytes(b.Bytes)
	case b.Percent > 0:
		return fmt.Sprint(b.Percent, "%")
	default:
		return fmt.Sprint(defaultPercent, "%")
	}
}

// FormatBytes spells a size as the flag takes it.
func FormatBytes(n int64) string { return structs.FormatAmount(structs.ResourceMemory, n) }

// of returns the budget in bytes on a file system. Free space plays no part, or one task's scratch files could evict another namespace's data.
func (b *Budget) of(space disk.Space) int64 {
	switch {
	case b.Bytes > 0:
		return b.Bytes
	case space.Size == 0: // Some file systems do not tell their size.
		return math.MaxInt64
	case b.Percent > 0:
		return int64(float64(space.Size) * b.Percent / 100)
	default:
		return space.Size / 100 * defaultPercent
	}
}

func (v *Inventory) configured() (int64, error) {
	space, err := disk.SpaceOf(v.dir.Root)
	return v.budget.of(space), err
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
