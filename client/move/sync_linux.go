package move

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncFile does nothing, because one syncAll is far faster than a sync of each of many small files.
func syncFile(*os.File) error { return nil }

// syncAll flushes the file system that a folder is on.
func syncAll(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(folder.Fd())))
}
