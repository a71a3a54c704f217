//go:build !linux

package machine

import "golang.org/x/sys/unix"

// On macOS this one counts through sleep.
const bootClock = unix.CLOCK_MONOTONIC
