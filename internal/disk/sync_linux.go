package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// SyncAll flushes the file system that a folder is on, which is far faster than a sync of each of many small files.
func SyncAll(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(folder.Fd())))
}
