package rawexec

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
)

// earlier is what was at an output's path before the task: a file, or the files and links in a folder.
type earlier struct {
	file   version
	canary canary
	inside map[string]version
}

// noteEarlierFiles lets Open tell what the task wrote. Removing the rest instead could destroy the user's data.
func (s *sandbox) noteEarlierFiles() {
	for _, output := range s.outputs() {
		path := driver.Resolve(s.places.Dir, output)
		if _, noted := s.earlier[output]; noted || s.plan.isBound(path) {
			continue // what is in a volume or an input is meant to be there
		}
		var stat unix.Stat_t
		if unix.Stat(path, &stat) != nil {
			continue
		}
		if stat.Mode&unix.S_IFMT == unix.S_IFREG {
			s.earlier[output] = earlier{file: settledVersion(&stat), canary: newCanary(path, stat.Size)}
		} else if !driver.Within(path, s.places.Home) {
			s.earlier[output] = earlier{inside: s.filesIn(path)}
		}
	}
}

// filesIn lists all but folders and the task's own mounts. It passes over what it cannot read, at which an export fails.
func (s *sandbox) filesIn(folder string) map[string]version {
	files := map[string]version{}
	_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, _ error) error {
		if entry == nil || entry.Type()&^fs.ModeSymlink != 0 {
			return nil
		}
		path := filepath.Join(folder, name)
		var stat unix.Stat_t
		if _, mounted := s.plan.links[path]; !mounted && unix.Lstat(path, &stat) == nil {
			files[path] = settledVersion(&stat)
		}
		return nil
	})
	return files
}

func (s *sandbox) Open(path string) (io.ReadCloser, error) {
	return driver.OnlyRegular(s.open(path))
}

// Export implements driver.Sandbox.
func (s *sandbox) Export(path string) (io.ReadCloser, error) {
	return driver.Tarball(driver.Resolve(s.places.Dir, path), func(string) (*os.File, error) { return s.open(path) })
}

func (s *sandbox) open(path string) (*os.File, error) {
	file, err := os.OpenFile(driver.Resolve(s.places.Dir, path), driver.OutputFlags, 0)
	if err != nil {
		return nil, err
	}
	if before, ok := s.earlier[path]; ok {
		if err := before.check(file); err != nil {
			_ = file.Close() // only opened for reading
			return nil, err
		}
	}
	return file, nil
}

// check refuses an output that is not all the task's own.
func (e earlier) check(output *os.File) error {
	var stat unix.Stat_t
	if err := unix.Fstat(int(output.Fd()), &stat); err != nil {
		return err
	}
	now := versionOf(&stat)
	if now == e.file {
		return unwrittenError{}
	}
	if now.inode == e.file.inode && now.size > e.file.size && e.canary.survives(output) {
		return fmt.Errorf("%w: the task appended to a file that was there already; %s", driver.ErrLeftovers, leftoversAdvice)
	}
	for path, before := range e.inside {
		if unix.Lstat(path, &stat) == nil && versionOf(&stat) == before {
			return fmt.Errorf("%w: the task did not write %s; %s", driver.ErrLeftovers, path, leftoversAdvice)
		}
	}
	return nil
}

const leftoversAdvice = "raw_exec deletes nothing, so have the task remove it first, use a relative path, or mount a volume there if the old content is wanted"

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

func versionOf(stat *unix.Stat_t) version {
	return version{inode: stat.Ino, size: stat.Size, modified: stat.Mtim, changed: stat.Ctim}
}

// settledVersion returns once a write would make another version. File times advance in ticks, and one within the same tick would not.
func settledVersion(stat *unix.Stat_t) version {
	tick := 20 * time.Millisecond
	if stat.Ctim.Nsec == 0 {
		tick = 2 * time.Second
	}
	if age := time.Since(time.Unix(stat.Ctim.Unix())); age.Abs() < tick {
		time.Sleep(tick - age)
	}
	return versionOf(stat)
}

// canary tells a file that was appended to from one that was rewritten with the same beginning, which its content cannot.
// It is a private mapping of the file's first page, with the first byte inverted. The file itself is not changed.
// Linux discards such a copy when the file is truncated, and the mapping then shows the file's new content.
type canary []byte

// newCanary returns nil where there can be none: for an empty or unreadable file, outside Linux,
// and on a network file system, where a mapped file would keep the task from removing its folder.
func newCanary(path string, size int64) (c canary) {
	if runtime.GOOS != "linux" || driver.IsShared(path) {
		return nil
	}
	file, err := os.OpenFile(path, driver.OutputFlags, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	c, err = unix.Mmap(int(file.Fd()), 0, int(min(size, int64(os.Getpagesize()))), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE)
	if err != nil {
		return nil
	}
	ignoreFault(func() { c[0] = ^c[0] })
	return c
}

// survives reports whether the file was never truncated, and begins as it did.
func (c canary) survives(file *os.File) (alive bool) {
	start := make([]byte, len(c))
	if _, err := file.ReadAt(start, 0); err != nil || c == nil {
		return false
	}
	start[0] = ^start[0]
	ignoreFault(func() { alive = bytes.Equal(c, start) })
	return alive
}

func (c canary) release() {
	if c != nil {
		_ = unix.Munmap(c) // fails only for what is not mapped
	}
}

// ignoreFault keeps the process alive if something empties the file just as its mapping is used.
func ignoreFault(use func()) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	use()
}
