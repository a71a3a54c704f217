package process

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// tether is a pipe whose ends are set up so that closing either makes the kernel send SIGKILL to a process group.
// Only this process has the pipe open, so its death kills the group, whichever end is closed first.
type tether [2]int

func newTether(group int) (tether, error) {
	var t tether
	if err := unix.Pipe2(t[:], unix.O_CLOEXEC); err != nil {
		return t, os.NewSyscallError("pipe", err)
	}
	for _, end := range t {
		for _, setting := range [][2]int{{unix.F_SETOWN, -group}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
			// A group that has gone needs no killing.
			if _, err := unix.FcntlInt(uintptr(end), setting[0], setting[1]); err != nil && !errors.Is(err, unix.ESRCH) {
				t.release()
				return t, os.NewSyscallError("fcntl", err)
			}
		}
	}
	return t, nil
}

// release turns off the signal at both ends before it closes either, so the group lives on.
func (t tether) release() {
	for _, end := range t {
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETFL, 0) // This cannot fail on an open pipe.
	}
	for _, end := range t {
		_ = unix.Close(end)
	}
}
