// Package budget reads and works out a budget of disk space.
package budget

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// Budget bounds the room that some kind of files takes, in bytes or as a share of the file system. The zero value is the default.
type Budget struct {
	Bytes   int64
	Percent float64
}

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
		return Format(b.Bytes)
	case b.Percent > 0:
		return fmt.Sprint(b.Percent, "%")
	default:
		return fmt.Sprint(defaultPercent, "%")
	}
}

// Format spells a size as the flag takes it.
func Format(n int64) string { return structs.FormatAmount(structs.ResourceMemory, n) }

// Of returns the budget in bytes on a file system. Free space plays no part, or one task's scratch files could evict another namespace's data.
func (b *Budget) Of(space disk.Space) int64 {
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
