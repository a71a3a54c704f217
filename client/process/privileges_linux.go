package process

import (
	"errors"
	"fmt"
	"os"
	"syscall"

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

func attributes(user *syscall.Credential, cgroup *os.File) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setpgid: true, Credential: user}
	if cgroup != nil {
		attr.UseCgroupFD, attr.CgroupFD = true, int(cgroup.Fd())
	}
	return attr
}
