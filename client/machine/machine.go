// Package machine asks the operating system for the capacity that a node can offer, for the memory that is left, and for a clock that leases can trust.
package machine

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/structs"
)

// Capacity returns the CPU and memory that this process and its children may use. What cannot be found out is absent.
func Capacity() structs.Resources {
	capacity := structs.Resources{structs.ResourceCPU: 1000 * int64(runtime.NumCPU())}
	if bytes := memory(); bytes > 0 {
		capacity[structs.ResourceMemory] = bytes
	}
	applyLimits(capacity)
	return capacity
}

// Instant is a time since the machine started. All processes agree on it, nobody can set it, and it counts through suspend.
type Instant time.Duration

func Now() Instant {
	var present unix.Timespec
	if err := unix.ClockGettime(bootClock, &present); err != nil {
		panic(err) // Every supported system has this clock.
	}
	return Instant(present.Nano())
}
