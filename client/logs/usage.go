package logs

import (
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Usage is a finished log's age and size, which decide how long it is kept.
type Usage struct {
	Ended time.Time
	// Bytes is the room that it takes on disk.
	Bytes int64
}

// MarkEnded records in the folder's modification time that the log's task has ended just now.
func MarkEnded(dir string) {
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // A task that printed nothing has no log.
}

// Measure returns the usage of the log in dir, or false if there is none.
func Measure(dir string) (Usage, bool) {
	info, err := os.Lstat(dir)
	if err != nil {
		return Usage{}, false
	}
	usage := Usage{Ended: info.ModTime(), Bytes: diskBytes(info)}
	entries, _ := os.ReadDir(dir) // A folder that cannot be read counts as empty.
	for _, entry := range entries {
		if info, err := os.Lstat(filepath.Join(dir, entry.Name())); err == nil {
			usage.Bytes += diskBytes(info)
		}
	}
	return usage, true
}

// diskBytes is at least the size, since some file systems count a file's blocks only once they are written out.
func diskBytes(info os.FileInfo) int64 {
	const blockBytes = 512
	return max(info.Sys().(*syscall.Stat_t).Blocks*blockBytes, info.Size())
}
