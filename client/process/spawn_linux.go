//go:build amd64 || arm64

package process

import (
	"errors"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A task's oom_score_adj must be set between fork and exec. Set earlier, it would be the supervisor's too. Set later, it would
// miss whatever the task had forked by then. syscall.ForkExec has no place for that, nor for what confines a container.
//
// So spawn works as posix_spawn does. It lists the child's system calls in a script. No Go code runs in the child,
// which borrows this process's memory until its exec.

// vfork makes the first call, which must be a clone, and returns its result: a pid, or a negated errno. The child makes the calls after it.
// If one fails, the child fills in failed, writes that to the pipe, and exits.
func vfork(calls *call, pipe uintptr, failed *failure) int

// scripts are reused, since each takes 5 KiB.
var scripts = sync.Pool{New: func() any { return &script{} }}

// cloneArguments is the kernel's struct clone_args.
type cloneArguments struct {
	flags, _, _, _, exitSignal, _, _, _, _, _, cgroup uint64
}

const (
	signals     = 64
	signalBytes = signals / 8
	cloneFlags  = unix.CLONE_VM | unix.CLONE_VFORK
)

// spawn starts a process from the calling thread, which must be locked. It returns once the exec has succeeded.
func spawn(command Command) (pid int, err error) {
	s := scripts.Get().(*script)
	defer scripts.Put(s)
	defer s.Unpin()
	s.calls, s.err = s.calls[:0], nil
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	defer unix.Close(pipe[0])
	failed := new(failure)
	pid, err = s.fork(command, pipe[1], failed)
	_ = unix.Close(pipe[1])
	if err != nil {
		return 0, err
	}

	// The pipe is for standalone programs, and for emulators, which give the child a copy of the memory.
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Read(pipe[0], bytesOf(unsafe.Slice(failed, 1)))
	}
	if failed.errno == 0 {
		return pid, nil
	}
	_, _ = syscall.Wait4(pid, nil, 0, nil) // The reaper may have collected it first.
	if !command.isContained() || failed.call == unix.SYS_EXECVE {
		return 0, failed.errno
	}
	return 0, failed.explain()
}

// fork writes the script that starts a command, and runs it in a child.
func (s *script) fork(command Command, pipe int, failed *failure) (pid int, err error) {
	switch {
	case command.init != nil:
		if err := s.startInit(command); err != nil {
			return 0, err
		}
	case command.Confinement != nil:
		program, err := confine(command, pipe)
		if err != nil {
			return 0, err
		}
		defer program.Close()
		s.begin(command)
		s.startConfined(command.Confinement, program, pipe)
	default:
		s.begin(command)
		if command.KeepsCapabilities {
			s.keepCapabilities()
		}
		s.changeUser(command.Privileges.User)
		s.changeDir(command.Dir)
		s.execute(command)
	}
	if s.err != nil {
		return 0, s.err
	}
	// A signal must not reach the child while that still has Go's handlers.
	var before unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{Val: [16]uint64{1<<signals - 1}}, &before) // It fails only for bad arguments.
	pid = vfork(&s.calls[0], uintptr(pipe), failed)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	if pid < 0 {
		return 0, syscall.Errno(-pid)
	}
	return pid, nil
}

// begin lists the calls that make a task's process, in its cgroup and with its streams.
func (s *script) begin(command Command) {
	if command.Cgroup == nil {
		s.must(unix.SYS_CLONE, cloneFlags|uintptr(unix.SIGCHLD))
	} else {
		arguments := cloneArguments{flags: cloneFlags | unix.CLONE_INTO_CGROUP, exitSignal: uint64(unix.SIGCHLD), cgroup: uint64(command.Cgroup.Fd())}
		s.must(unix.SYS_CLONE3, address(s, arguments), unsafe.Sizeof(arguments))
	}
	s.must(unix.SYS_SETPGID, 0, 0)

	// Once standard input is closed, the next file gets its number. A system without /proc still runs tasks.
	s.try(unix.SYS_CLOSE, 0)
	s.try(unix.SYS_OPENAT, uintptr(procFolder()), s.text("self/oom_score_adj"), unix.O_WRONLY|unix.O_CLOEXEC)
	s.try(unix.SYS_WRITE, 0, s.text(oomScore), uintptr(len(oomScore)))

	for number, file := range command.Files {
		s.must(unix.SYS_DUP3, file, uintptr(number))
	}
	s.try(unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, address(s, *inheritedFileLimit()))
	s.resetSignals()
}

func (s *script) resetSignals() {
	// Zeroes are both the default action and the empty mask.
	zeroes := address(s, [4]uint64{})
	for signal := uintptr(1); signal <= signals; signal++ {
		s.try(unix.SYS_RT_SIGACTION, signal, zeroes, 0, signalBytes)
	}
	s.must(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, zeroes, 0, signalBytes)
}

func (s *script) changeUser(user *syscall.Credential) {
	if user == nil {
		return
	}
	if !user.NoSetGroups {
		s.must(unix.SYS_SETGROUPS, uintptr(len(user.Groups)), addresses(s, user.Groups))
	}
	s.must(unix.SYS_SETGID, uintptr(user.Gid))
	s.must(unix.SYS_SETUID, uintptr(user.Uid))
}

// keepCapabilities makes them ambient again, after withholdCapabilities. It fails for those that this process lacks, and for root, which needs none.
func (s *script) keepCapabilities() {
	for number := range capabilityCount() {
		s.try(unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, number)
	}
}

func (s *script) changeDir(dir string) {
	if dir != "" {
		s.must(unix.SYS_CHDIR, s.text(dir))
	}
}

func (s *script) execute(command Command) {
	s.must(unix.SYS_EXECVE, s.text(command.Path), s.texts(command.Argv), s.texts(command.Env))
}

// prepareSpawn must be called on a thread that sees the host's files, and before many files are open.
func prepareSpawn() {
	procFolder()
	inheritedFileLimit()
}

// procFolder is /proc, which a task's view may lack. It is -1 if there is none.
var procFolder = sync.OnceValue(func() int {
	fd, _ := unix.Open("/proc", unix.O_PATH|unix.O_CLOEXEC, 0)
	return fd
})

// inheritedFileLimit is the limit on open files that this process started with. Go raises its own, but programs that use select need the low one.
// Only syscall.Exec gives it away: that restores the limit, and leaves it so if the exec fails.
var inheritedFileLimit = sync.OnceValue(func() *syscall.Rlimit {
	var raised, inherited syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &raised) // These calls fail only for bad arguments.
	_ = syscall.Exec("", nil, nil)
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &inherited)
	_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &raised)
	return &inherited
})
