package process

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// CanRestrict says whether this system honours NoNew and Dropped.
const CanRestrict = true

// restrictThread restricts the calling thread, and so every process that it starts from now on.
func (p Privileges) restrictThread() error {
	if p.NoNew {
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return fmt.Errorf("forbidding new privileges: %w", err)
		}
	}
	if p.Dropped == 0 {
		return nil
	}
	if err := dropCapabilities(p.Dropped); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	return nil
}

// dropCapabilities removes them from the bounding and the inheritable set, from which a program run by root gets its own.
func dropCapabilities(dropped uint64) error {
	for number := range uintptr(64) {
		if dropped&(1<<number) == 0 {
			continue
		}
		// EINVAL means that this kernel has no such capability.
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, number, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets[0].Inheritable &^= uint32(dropped)
	sets[1].Inheritable &^= uint32(dropped >> 32)
	return unix.Capset(&header, &sets[0])
}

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

func becomeSubreaper() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// withholdCapabilities keeps this thread's children from inheriting the capabilities that this process has in its user namespace.
func withholdCapabilities() {
	_ = unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) // This fails only on a kernel without ambient capabilities.
}
