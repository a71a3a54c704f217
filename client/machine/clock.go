package machine

import (
	"time"

	"golang.org/x/sys/unix"
)

// Instant is a time since the machine started. All processes agree on it, nobody can set it, and it counts through suspend.
type Instant time.Duration

// Now returns the present.
func Now() Instant {
	var present unix.Timespec
	if err := unix.ClockGettime(bootClock, &present); err != nil {
		panic(err) // every system that Go runs on has this clock
	}
	return Instant(present.Nano())
}
