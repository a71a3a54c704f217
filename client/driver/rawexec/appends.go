package rawexec

import (
	"bytes"
	"os"
	"runtime"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
)

// canary tells a file that was appended to from one that was rewritten with the same beginning, which its content cannot.
// It is a private mapping of the file's first page, with the first byte inverted. The file itself is not changed.
// Linux discards such a copy when the file is truncated, and the mapping then shows the file's new content.
type canary []byte

// newCanary returns nil where there can be none: for an empty or unreadable file, outside Linux,
// and on a network file system, where a mapped file would keep the task from removing its folder.
func newCanary(path string, size int64) (c canary) {
	if runtime.GOOS != "linux" || driver.IsShared(path) {
		return nil
	}
	file, err := os.OpenFile(path, driver.OutputFlags, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	c, err = unix.Mmap(int(file.Fd()), 0, int(min(size, int64(os.Getpagesize()))), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE)
	if err != nil {
		return nil
	}
	ignoreFault(func() { c[0] = ^c[0] })
	return c
}

// survives reports whether the file was never truncated, and begins as it did.
func (c canary) survives(file *os.File) (alive bool) {
	start := make([]byte, len(c))
	if _, err := file.ReadAt(start, 0); err != nil || c == nil {
		return false
	}
	start[0] = ^start[0]
	ignoreFault(func() { alive = bytes.Equal(c, start) })
	return alive
}

func (c canary) release() {
	if c != nil {
		_ = unix.Munmap(c) // fails only for what is not mapped
	}
}

// ignoreFault keeps the process alive if something empties the file just as its mapping is used.
func ignoreFault(use func()) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	use()
}
