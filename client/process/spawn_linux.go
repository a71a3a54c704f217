//go:build amd64 || arm64

package process

import (
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A task's oom_score_adj must be set between fork and exec. Set earlier, it would be the supervisor's too. Set later, it would
// miss whatever the task had forked by then. syscall.ForkExec has no place for that, and a helper program would cost a second exec.
//
// So spawn works as posix_spawn does. It lists the child's system calls, and a few lines of assembly fork and make them in order.
// No Go code runs in the child, which borrows this process's memory until its exec.

// call is one system call of the child's. The assembly knows this layout.
type call struct {
	number uintptr
	args   [6]uintptr
	// optional is 1 if a failure does not matter.
	optional uintptr
}

// vfork makes the first call, which must be a clone, and returns its result: a pid, or a negated errno. The child makes the calls after it.
// If one fails, the child stores the errno in failure, writes that to the pipe, and exits.
func vfork(calls *call, pipe uintptr, failure *syscall.Errno) int

// script is a list of calls, with the memory that they point to.
type script struct {
	calls []call
	runtime.Pinner
}

// scripts are reused, since each takes 5 KiB.
var scripts = sync.Pool{New: func() any { return &script{} }}

func (s *script) must(number uintptr, args ...uintptr) {
	c := call{number: number}
	copy(c.args[:], args)
	s.calls = append(s.calls, c)
}

func (s *script) try(number uintptr, args ...uintptr) {
	s.must(number, args...)
	s.calls[len(s.calls)-1].optional = 1
}

// address returns an argument that stays valid until the script is unpinned.
func address[T any](s *script, value *T) uintptr {
	s.Pin(value)
	return uintptr(unsafe.Pointer(value))
}

// cloneArguments is the kernel's struct clone_args.
type cloneArguments struct {
	flags, _, _, _, exitSignal, _, _, _, _, _, cgroup uint64
}

const (
	signals     = 64
	signalBytes = signals / 8
)

// spawn starts a process from the calling thread, which must be locked. It returns once the exec has succeeded.
func spawn(command Command) (pid int, err error) {
	s := scripts.Get().(*script)
	defer scripts.Put(s)
	defer s.Unpin()
	s.calls = s.calls[:0]
	if err := s.write(command); err != nil {
		return 0, err
	}
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	defer unix.Close(pipe[0])

	// A signal must not reach the child while that still has Go's handlers.
	var before unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{Val: [16]uint64{1<<signals - 1}}, &before) // It fails only for bad arguments.
	failure := new(syscall.Errno)
	pid = vfork(&s.calls[0], uintptr(pipe[1]), failure)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	_ = unix.Close(pipe[1])
	if pid < 0 {
		return 0, syscall.Errno(-pid)
	}

	// The pipe is for emulators, which give the child a copy of the memory.
	for err = unix.EINTR; err == unix.EINTR; {
		_, err = unix.Read(pipe[0], unsafe.Slice((*byte)(unsafe.Pointer(failure)), unsafe.Sizeof(*failure)))
	}
	if *failure == 0 {
		return pid, nil
	}
	_, _ = syscall.Wait4(pid, nil, 0, nil) // The reaper may have collected it first.
	return 0, *failure
}

// write lists the calls that start a command.
func (s *script) write(command Command) error {
	names, err := syscall.SlicePtrFromStrings([]string{command.Path, command.Dir, "self/oom_score_adj", oomScore})
	if err != nil {
		return err
	}
	path, dir, scoreFile, score := address(s, names[0]), address(s, names[1]), address(s, names[2]), address(s, names[3])
	argv, err := syscall.SlicePtrFromStrings(command.Argv)
	if err != nil {
		return err
	}
	env, err := syscall.SlicePtrFromStrings(command.Env)
	if err != nil {
		return err
	}

	const flags = unix.CLONE_VM | unix.CLONE_VFORK
	if command.Cgroup == nil {
		s.must(unix.SYS_CLONE, flags|uintptr(unix.SIGCHLD))
	} else {
		arguments := &cloneArguments{flags: flags | unix.CLONE_INTO_CGROUP, exitSignal: uint64(unix.SIGCHLD), cgroup: uint64(command.Cgroup.Fd())}
		s.must(unix.SYS_CLONE3, address(s, arguments), unsafe.Sizeof(*arguments))
	}
	s.must(unix.SYS_SETPGID, 0, 0)

	// Once standard input is closed, the next file gets its number. A system without /proc still runs tasks.
	s.try(unix.SYS_CLOSE, 0)
	s.try(unix.SYS_OPENAT, uintptr(procFolder()), scoreFile, unix.O_WRONLY|unix.O_CLOEXEC)
	s.try(unix.SYS_WRITE, 0, score, uintptr(len(oomScore)))

	if user := command.Privileges.User; user != nil {
		if !user.NoSetGroups {
			s.must(unix.SYS_SETGROUPS, uintptr(len(user.Groups)), address(s, unsafe.SliceData(user.Groups)))
		}
		s.must(unix.SYS_SETGID, uintptr(user.Gid))
		s.must(unix.SYS_SETUID, uintptr(user.Uid))
	}
	if command.Dir != "" {
		s.must(unix.SYS_CHDIR, dir)
	}
	for number, file := range command.Files {
		s.must(unix.SYS_DUP3, file, uintptr(number))
	}
	s.try(unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, address(s, inheritedFileLimit()))

	// Zeroes are both the default action and the empty mask.
	zeroes := address(s, new([4]uint64))
	for signal := uintptr(1); signal <= signals; signal++ {
		s.try(unix.SYS_RT_SIGACTION, signal, zeroes, 0, signalBytes)
	}
	s.must(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, zeroes, 0, signalBytes)
	s.must(unix.SYS_EXECVE, path, address(s, &argv[0]), address(s, &env[0]))
	return nil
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
