package logs

import (
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Usage is what decides how long a finished log is kept.
type Usage struct {
	Ended time.Time
	// Bytes is the room that it takes on disk.
	Bytes int64
}

// MarkEnded notes that the task of the log in dir has ended just now, however long ago it last printed.
func MarkEnded(dir string) {
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // a task that printed nothing has no log
}

// Measure returns false if there is no log in dir.
func Measure(dir string) (Usage, bool) {
	info, err := os.Lstat(dir)
	if err != nil {
		return Usage{}, false
	}
	usage := Usage{Ended: info.ModTime(), Bytes: diskBytes(info)}
	entries, _ := os.ReadDir(dir) // what cannot be read counts as empty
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
