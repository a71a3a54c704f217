//go:build amd64 || arm64

package process

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A container's command starts in two steps. The child first becomes a standalone program, and only that drops its privileges
// and runs the command. So a process that the container may inspect never has this one's memory, open files or binary, which
// a path such as /proc/self/exe would otherwise lead to. Running Weir's own binary for that would cost more than the whole launch.

// CanConfine says whether this system honours Confinement and has StartInit.
const CanConfine = true

// startConfined lists the calls that hand over to the program that confine has written.
func (s *script) startConfined(c *Confinement, program *os.File, pipe int) {
	s.must(unix.SYS_UNSHARE, unix.CLONE_NEWCGROUP)
	s.must(unix.SYS_FCNTL, uintptr(pipe), unix.F_SETFD, 0)
	if c.UserNamespace != nil {
		s.must(unix.SYS_FCNTL, c.UserNamespace.Fd(), unix.F_SETFD, 0)
	}
	s.runProgram(program, "weir-start")
}

// socketProgram is the kernel's struct sock_fprog.
type socketProgram struct{ length, instructions uintptr }

// confine writes the program that confines its process and then runs a command.
func confine(command Command, pipe int) (*os.File, error) {
	s, c := newStandalone(), command.Confinement
	s.must(unix.SYS_CLOSE_RANGE, uintptr(len(command.Files)), math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	kept := c.Capabilities
	if c.UserNamespace != nil {
		// The namespace's owner needs no capability to join it, and has them all afterwards.
		s.must(unix.SYS_SETNS, c.UserNamespace.Fd(), unix.CLONE_NEWUSER)
	} else {
		kept &= ownCapabilities()
	}
	for number := range capabilityCount() {
		if kept&(1<<number) == 0 {
			s.must(unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, number)
		}
	}
	if len(c.Filter) > 0 {
		filter := socketProgram{length: uintptr(len(c.Filter)), instructions: addresses(s, c.Filter)}
		s.must(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, address(s, filter))
	}
	// As under runc, the user need not be allowed to enter the working directory.
	s.changeDir(command.Dir)
	s.must(unix.SYS_PRCTL, unix.PR_SET_KEEPCAPS, 1)
	s.changeUser(command.Privileges.User)
	// The exec leaves these only to root, and to a program with file capabilities.
	low, high := uint32(kept), uint32(kept>>32)
	s.must(unix.SYS_CAPSET, address(s, unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}),
		address(s, [2]unix.CapUserData{{Effective: low, Permitted: low}, {Effective: high, Permitted: high}}))
	s.must(unix.SYS_UMASK, 0o022)
	s.execute(command)
	return s.link(pipe)
}

// capabilityCount is how many capabilities this kernel has.
var capabilityCount = sync.OnceValue(func() (count uintptr) {
	for unix.Prctl(unix.PR_CAPBSET_READ, count, 0, 0, 0) == nil {
		count++
	}
	return count
})

// ownCapabilities are those that this process may give, which may be fewer than all even for root.
var ownCapabilities = sync.OnceValue(func() uint64 {
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) // It fails only for bad arguments.
	return uint64(sets[1].Permitted)<<32 | uint64(sets[0].Permitted)
})

// startInit lists the calls that start an Init, whose only file is its standard input.
func (s *script) startInit(command Command) error {
	program, err := initProgram()
	if err != nil {
		return err
	}
	s.must(unix.SYS_CLONE, cloneFlags|command.init.namespaces|uintptr(unix.SIGCHLD))
	s.must(unix.SYS_SETPGID, 0, 0)
	if dir := command.init.proc; dir != "" {
		s.must(unix.SYS_MOUNT, s.text("proc"), s.text(dir), s.text("proc"), unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC)
	}
	s.must(unix.SYS_DUP3, command.Files[0], 0)
	s.try(unix.SYS_CLOSE, 1)
	s.try(unix.SYS_CLOSE, 2)
	s.resetSignals()
	// The kernel collects the children of a process that ignores SIGCHLD.
	const ignore = 1
	s.must(unix.SYS_RT_SIGACTION, uintptr(unix.SIGCHLD), address(s, [4]uint64{ignore}), 0, signalBytes)
	s.runProgram(program, "weir-init")
	return nil
}

var sharedInit struct {
	sync.Mutex
	program *os.File
}

// initProgram returns a program that waits for the end of its standard input. A failure to make it is not kept, as it may pass.
func initProgram() (_ *os.File, err error) {
	sharedInit.Lock()
	defer sharedInit.Unlock()
	if sharedInit.program == nil {
		s := newStandalone()
		s.must(unix.SYS_PRCTL, unix.PR_SET_NAME, s.text("weir-init"))
		s.try(unix.SYS_READ, 0, 0, 1)
		s.must(unix.SYS_EXIT_GROUP, 0)
		sharedInit.program, err = s.link(-1)
	}
	return sharedInit.program, err
}

// purposes say what the calls that may well fail are for.
var purposes = map[uintptr]string{
	unix.SYS_MOUNT:     "mounting /proc",
	unix.SYS_EXECVEAT:  "running a program from memory",
	unix.SYS_SETNS:     "joining the container's user namespace",
	unix.SYS_SECCOMP:   "applying the seccomp profile",
	unix.SYS_SETGROUPS: "setting the container's groups",
	unix.SYS_SETGID:    "setting the container's group",
	unix.SYS_SETUID:    "setting the container's user",
	unix.SYS_CHDIR:     "entering the working directory",
}

func (f *failure) explain() error {
	return &RestrictError{fmt.Errorf("%s: %w", cmp.Or(purposes[f.call], fmt.Sprint("system call ", f.call)), f.errno)}
}
