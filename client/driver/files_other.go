//go:build !linux

package driver

import (
	"golang.org/x/sys/unix"
)

// IsShared reports whether other machines may write to a path.
func IsShared(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) != nil || stat.Flags&unix.MNT_LOCAL == 0
}

// Without O_PATH, a file can be reached only by opening it to read.
const reachFlags = OutputFlags
