package process

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strconv"
)

// MayHoldSocket is false only if it is certain that no process of the tree has the socket with this inode open.
func (t *Tree) MayHoldSocket(inode uint32) bool {
	roots, strayLeft := t.reaper.rootsOf(t)
	return runtime.GOOS != "linux" || strayLeft || MayHoldSocket(roots, inode)
}

// MayHoldSocket asks the same of some processes and their descendants, on Linux.
func MayHoldSocket(roots []int, inode uint32) bool {
	wanted := "socket:[" + strconv.FormatUint(uint64(inode), 10) + "]"
	for _, member := range withDescendants(roots) {
		dir := "/proc/" + strconv.Itoa(member.pid) + "/fd/"
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return true
		}
		for _, entry := range entries {
			if target, err := os.Readlink(dir + entry.Name()); target == wanted || errors.Is(err, fs.ErrPermission) {
				return true
			}
		}
	}
	return false
}
