package machine

import (
	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/structs"
)

// On macOS this clock counts through sleep.
const bootClock = unix.CLOCK_MONOTONIC

func memory() int64 {
	bytes, _ := unix.SysctlUint64("hw.memsize") // Zero stands for unknown.
	return int64(bytes)
}

func applyLimits(structs.Resources) {}
