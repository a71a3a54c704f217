//go:build !linux

package move

import (
	"os"
	"syscall"
)

// syncFile hands a file to the drive, since no call here waits for a whole file system. disk.SyncAll then flushes the drive's cache.
func syncFile(file *os.File) error { return os.NewSyscallError("fsync", syscall.Fsync(int(file.Fd()))) }
