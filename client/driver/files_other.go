//go:build !linux

package driver

import "golang.org/x/sys/unix"

// IsShared reports whether other machines may write to a path.
func IsShared(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) != nil || stat.Flags&unix.MNT_LOCAL == 0
}

// lookupFlags open a path for reading, because only Linux has O_PATH.
const lookupFlags = OutputFlags
