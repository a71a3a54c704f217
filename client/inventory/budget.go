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

// Unbounded evicts nothing, even on a full disk.
var Unbounded = Budget{Bytes: math.MaxInt64}

const (
	defaultPercent = 20
	// A disk is nearly full when less than a reserveShare-th of it is free, and less than maxReserveBytes.
	reserveShare    = 20
	maxReserveBytes = 5 << 30
	// floorBytes are kept even then, so that the latest logs can always be read.
	floorBytes = 256 << 20
)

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

// of returns the budget in bytes on a file system.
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

// limit lowers the budget by as much as it takes to keep the reserve free. It stops at half of the peak of the use,
// or else whatever fills the disk, such as one task's huge output, could empty the node.
func (b *Budget) limit(space disk.Space, used, peak int64) int64 {
	if *b == Unbounded || space.Size == 0 {
		return b.of(space)
	}
	free := space.Free
	if space.FreeInodes < space.Inodes/reserveShare {
		free = 0
	}
	return min(b.of(space), max(used+free-min(space.Size/reserveShare, maxReserveBytes), peak/2, floorBytes))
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
	space, err := disk.SpaceOf(v.dir.Root)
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
	usage := &msg.DiskUsage{Budget: v.budget.of(space), Logs: uses[Logs], Artifacts: uses[Artifacts]}
	usage.Limit = v.budget.limit(space, usage.Used(), max(v.peak.Load(), min(usage.Used(), usage.Budget)))
	return usage, nil
}

// Eviction says when and why a node removed a folder. It is stored as an array, so new fields go last.
type Eviction struct {
	_struct struct{} `codec:",toarray"` //nolint:unused // read by the codec

	// At is zero for a log that the first release removed.
	At structs.Time
	// Limit is the budget in bytes that was exceeded. DiskFull is set if it had been lowered because the disk was nearly full.
	Limit    int64
	DiskFull bool
}

// String is what a user who asks for the data is told, after "the log was" or "the artifact was".
func (e *Eviction) String() string {
	at := e.At.Std().Format(time.RFC3339)
	switch {
	case e.At == 0:
		return "evicted before its node was upgraded, by the first release's bounds on the age, count and size of logs"
	case e.DiskFull:
		return fmt.Sprintf("evicted at %s, because its node's disk was nearly full, which lowered the node's -disk-budget to %s", at, FormatBytes(e.Limit))
	default:
		return fmt.Sprintf("evicted at %s, because its node held more logs and artifacts than its -disk-budget of %s", at, FormatBytes(e.Limit))
	}
}

// Dropped stands for the Eviction of an allocation whose entry has been dropped.
const Dropped = "evicted for its node's -disk-budget, so long ago that the node no longer has the record"
