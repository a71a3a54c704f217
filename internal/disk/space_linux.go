package disk

import "syscall"

// blockBytes is the unit of the counts of blocks. On Linux, Bsize is only the best size for a write.
func blockBytes(stat *syscall.Statfs_t) int64 { return int64(stat.Frsize) } //nolint:unconvert // 32 bits on some machines
