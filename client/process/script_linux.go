//go:build amd64 || arm64

package process

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/internal/executable"
)

// A script is a list of system calls, which a few lines of assembly make in order. It runs either in a child that borrows this
// process's memory, or as a standalone program of a few kilobytes that exists only in memory.

// call is one system call. The assembly knows its layout, and those of failure and header.
type call struct {
	number uintptr
	args   [6]uintptr
	// optional is 1 if a failure does not matter.
	optional uintptr
}

// failure is what a script writes to its pipe before it exits, if one of its calls fails.
type failure struct {
	errno syscall.Errno
	call  uintptr
}

// A standalone program is its entry code, a header, the memory that its calls point to, and the calls.
type header struct{ calls, pipe uintptr }

const (
	// entryBytes is more than the entry code takes on either architecture.
	entryBytes    = 256
	headerAddress = executable.Address + entryBytes
)

func entryCode() *[entryBytes]byte

type script struct {
	calls []call
	// program is nil unless the script is standalone. Any other pins the memory that its calls point to.
	program []byte
	runtime.Pinner
	// err is set if an argument cannot be passed.
	err error
}

func newStandalone() *script {
	program := make([]byte, entryBytes+unsafe.Sizeof(header{}), 8<<10)
	copy(program, entryCode()[:])
	return &script{program: program}
}

func (s *script) must(number uintptr, args ...uintptr) {
	c := call{number: number}
	copy(c.args[:], args)
	s.calls = append(s.calls, c)
}

func (s *script) try(number uintptr, args ...uintptr) {
	s.must(number, args...)
	s.calls[len(s.calls)-1].optional = 1
}

// addresses returns an argument that points to the values when the script runs.
func addresses[T any](s *script, values []T) uintptr {
	if len(values) == 0 {
		return 0
	}
	if s.program == nil {
		s.Pin(&values[0])
		return uintptr(unsafe.Pointer(&values[0]))
	}
	s.program = append(s.program, make([]byte, -len(s.program)&7)...)
	at := executable.Address + uintptr(len(s.program))
	s.program = append(s.program, bytesOf(values)...)
	return at
}

func address[T any](s *script, value T) uintptr { return addresses(s, []T{value}) }

func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), uintptr(len(values))*unsafe.Sizeof(values[0]))
}

// text returns an argument that points to a C string.
func (s *script) text(text string) uintptr {
	if strings.IndexByte(text, 0) >= 0 {
		s.err = syscall.EINVAL
	}
	terminated := make([]byte, len(text)+1)
	copy(terminated, text)
	return addresses(s, terminated)
}

// texts returns an argument such as argv.
func (s *script) texts(texts []string) uintptr {
	list := make([]uintptr, len(texts)+1)
	for i, text := range texts {
		list[i] = s.text(text)
	}
	return addresses(s, list)
}

// link turns a standalone script into a file that can be run and never changed. pipe is where the program reports a failure.
func (s *script) link(pipe int) (*os.File, error) {
	if s.err != nil {
		return nil, s.err
	}
	calls := addresses(s, s.calls)
	copy(s.program[entryBytes:], bytesOf([]header{{calls: calls, pipe: uintptr(pipe)}}))
	content, err := executable.New(runtime.GOARCH, s.program)
	if err != nil {
		return nil, err
	}
	const name, flags = "weir", unix.MFD_CLOEXEC | unix.MFD_ALLOW_SEALING
	fd, err := unix.MemfdCreate(name, flags|unix.MFD_EXEC)
	if errors.Is(err, unix.EINVAL) { // Before Linux 6.3 every such file can be run.
		fd, err = unix.MemfdCreate(name, flags)
	}
	if err != nil {
		return nil, &RestrictError{os.NewSyscallError("memfd_create (see the setting vm.memfd_noexec)", err)}
	}
	file := os.NewFile(uintptr(fd), name)
	if _, err = file.Write(content); err == nil {
		_, err = unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL)
	}
	if err != nil {
		return nil, &RestrictError{errors.Join(err, file.Close())}
	}
	return file, nil
}

// runProgram makes the process become a linked program, which ps shows under the name.
func (s *script) runProgram(program *os.File, name string) {
	s.must(unix.SYS_EXECVEAT, program.Fd(), s.text(""), s.texts([]string{name}), s.texts(nil), unix.AT_EMPTY_PATH)
}
