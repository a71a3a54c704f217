package rawexec

import (
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
)

// noteEarlierFiles lets Open tell whether the task wrote a file. Removing it instead could destroy the user's data.
func (s *sandbox) noteEarlierFiles() {
	for _, output := range s.outputs() {
		path := driver.Resolve(s.places.Dir, output)
		if s.plan.isBound(path) {
			continue // what is in a volume or an input is meant to be there
		}
		before, ok := versionOf(path)
		if !ok {
			if entries, _ := os.ReadDir(path); len(entries) > 0 && !driver.Within(path, s.places.Home) {
				driver.Note(s.job, "the folder "+output+" was not empty before the task, and raw_exec deletes nothing")
			}
			continue
		}
		s.earlier[output] = before
		// File times advance in ticks, and a write within the same tick would not show.
		tick := 20 * time.Millisecond
		if before.changed.Nsec == 0 {
			tick = 2 * time.Second
		}
		if age := time.Since(time.Unix(before.changed.Unix())); age.Abs() < tick {
			time.Sleep(tick - age)
		}
	}
}

func (s *sandbox) Open(path string) (io.ReadCloser, error) {
	file, err := s.open(path)
	if err != nil {
		return nil, err
	}
	return driver.OnlyRegular(file)
}

// Export implements driver.Exporter.
func (s *sandbox) Export(path string) (io.ReadCloser, error) {
	return driver.Tarball(driver.Resolve(s.places.Dir, path), func(string) (*os.File, error) { return s.open(path) })
}

func (s *sandbox) open(path string) (*os.File, error) {
	resolved := driver.Resolve(s.places.Dir, path)
	if before, ok := s.earlier[path]; ok {
		if now, _ := versionOf(resolved); now == before {
			return nil, unwrittenError{}
		}
	}
	return os.OpenFile(resolved, driver.OutputFlags, 0)
}

// unwrittenError counts as a missing file.
type unwrittenError struct{}

func (unwrittenError) Error() string {
	return "the task did not write it; the file there is older than the task"
}

func (unwrittenError) Unwrap() error { return os.ErrNotExist }

// version differs after any write to a file. A program can put the modification time back, but not the change time.
type version struct {
	inode             uint64
	size              int64
	modified, changed unix.Timespec
}

// versionOf returns false unless path is a regular file.
func versionOf(path string) (version, bool) {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return version{}, false
	}
	return version{inode: stat.Ino, size: stat.Size, modified: stat.Mtim, changed: stat.Ctim}, true
}
