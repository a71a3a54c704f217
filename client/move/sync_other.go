//go:build !linux

package move

import (
	"os"
	"syscall"

	"github.com/weirflow/weir/internal/disk"
)

// syncFile hands a file to the drive, since no call here waits for a whole file system. syncAll then flushes the drive's cache.
func syncFile(file *os.File) error { return os.NewSyscallError("fsync", syscall.Fsync(int(file.Fd()))) }

func syncAll(dir string) error { return disk.Sync(dir) }
