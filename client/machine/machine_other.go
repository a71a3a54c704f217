//go:build !linux && !darwin

package machine

import (
	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/structs"
)

const bootClock = unix.CLOCK_MONOTONIC

// On these systems the memory must be configured.
func memory() int64 { return 0 }

func applyLimits(structs.Resources) {}
