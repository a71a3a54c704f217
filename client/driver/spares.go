package driver

import (
	"io/fs"
	"os"
	"sync"
	"time"
)

// mostSpares is about as many folders as a busy node uses at once.
const mostSpares = 128

// Spares keeps folders for later tasks, since making and removing one can cost as much as running a short task.
// The zero value is empty.
type Spares[Folder any] struct {
	mu      sync.Mutex
	folders []Folder
}

// Take removes and returns a folder, if there is one.
func (s *Spares[Folder]) Take() (folder Folder, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.folders) - 1
	if last < 0 {
		return folder, false
	}
	folder, s.folders = s.folders[last], s.folders[:last]
	return folder, true
}

// Keep adds a folder, and returns false if there is no room for it.
func (s *Spares[Folder]) Keep(folder Folder) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.folders) == mostSpares {
		return false
	}
	s.folders = append(s.folders, folder)
	return true
}

var stamp = time.Unix(1_000_000_000, 0)

// Stamp gives a folder a modification time long past, which any change to its entries will replace.
func Stamp(dir string) error { return os.Chtimes(dir, stamp, stamp) }

// IsUntouched reports whether a folder has this mode, and the same entries as when it was stamped.
func IsUntouched(dir string, mode fs.FileMode) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.ModTime().Equal(stamp) && info.Mode()&^fs.ModeSetgid == fs.ModeDir|mode
}
