package disk

import (
	"os"
	"syscall"
)

// Space is the size of a file system, and how much of it a user other than root can still fill.
type Space struct{ Size, Free, Inodes, FreeInodes int64 }

// SpaceOf describes the file system that has path.
func SpaceOf(path string) (Space, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return Space{}, &os.PathError{Op: "statfs", Path: path, Err: err}
	}
	unit := blockBytes(&stat)
	return Space{Size: int64(stat.Blocks) * unit, Free: int64(stat.Bavail) * unit, Inodes: int64(stat.Files), FreeInodes: int64(stat.Ffree)}, nil
}
