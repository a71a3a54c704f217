//go:build !linux

package disk

import "syscall"

// blockBytes is the unit of the counts of blocks.
func blockBytes(stat *syscall.Statfs_t) int64 { return int64(stat.Bsize) }
