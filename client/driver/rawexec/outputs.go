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

// An output's path is on the host, so a file from an earlier task may be there already. This file notes what is there
// before the task starts, and afterwards refuses an output that is not wholly the task's own.

// priorOutput is what was at an output's path before the task started: either a file, or the files and links inside a folder.
type priorOutput struct {
	file   version
	canary canary
	inside map[string]version
}

// recordPriorOutputs notes what is at the outputs' paths. Removing it instead could destroy the user's data.
func (s *sandbox) recordPriorOutputs() {
	for _, output := range s.outputs() {
		path := driver.Resolve(s.places.Dir, output)
		if _, noted := s.priorOutputs[output]; noted || s.plan.isBound(path) {
			continue // What is in a volume or an input is meant to be there.
		}
		var stat unix.Stat_t
		if err := unix.Stat(path, &stat); err != nil {
			continue
		}
		if stat.Mode&unix.S_IFMT == unix.S_IFREG {
			s.priorOutputs[output] = priorOutput{file: awaitStableVersion(&stat), canary: newCanary(path, stat.Size)}
		} else if !driver.Within(path, s.places.Home) {
			s.priorOutputs[output] = priorOutput{inside: s.filesIn(path)}
		}
	}
}

// filesIn lists the files and links below a folder, except the task's own mounts. It skips what it cannot read, since an export would fail there.
func (s *sandbox) filesIn(folder string) map[string]version {
	files := map[string]version{}
	_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, _ error) error {
		if entry == nil || (!entry.Type().IsRegular() && entry.Type() != fs.ModeSymlink) {
			return nil
		}
		path := filepath.Join(folder, name)
		var stat unix.Stat_t
		_, mounted := s.plan.links[path]
		if err := unix.Lstat(path, &stat); err == nil && !mounted {
			files[path] = awaitStableVersion(&stat)
		}
		return nil
	})
	return files
}

func (s *sandbox) Open(path string) (io.ReadCloser, error) {
	return driver.OnlyRegular(s.open(path))
}

func (s *sandbox) Export(path string) (io.ReadCloser, error) {
	return driver.Tarball(driver.Resolve(s.places.Dir, path), func(string) (*os.File, error) { return s.open(path) })
}

// open opens an output by its declared path, and refuses one that has content from before the task.
func (s *sandbox) open(path string) (*os.File, error) {
	file, err := os.OpenFile(driver.Resolve(s.places.Dir, path), driver.OutputFlags, 0)
	if err != nil {
		return nil, err
	}
	if before, ok := s.priorOutputs[path]; ok {
		if err := before.check(file); err != nil {
			_ = file.Close()
			return nil, err
		}
	}
	return file, nil
}

// check refuses an output that the task did not write, only appended to, or left older files in.
func (p priorOutput) check(output *os.File) error {
	var stat unix.Stat_t
	if err := unix.Fstat(int(output.Fd()), &stat); err != nil {
		return err
	}
	now := versionOf(&stat)
	if now == p.file {
		return unwrittenError{}
	}
	if now.inode == p.file.inode && now.size > p.file.size && p.canary.survives(output) {
		return fmt.Errorf("%w: the task appended to a file that was there already; %s", driver.ErrLeftovers, leftoversAdvice)
	}
	for path, before := range p.inside {
		if err := unix.Lstat(path, &stat); err == nil && versionOf(&stat) == before {
			return fmt.Errorf("%w: the task did not write %s; %s", driver.ErrLeftovers, path, leftoversAdvice)
		}
	}
	return nil
}

const leftoversAdvice = "raw_exec deletes nothing, so have the task remove it first, use a relative path, or mount a volume there if the old content is wanted"

// unwrittenError is for a file that the task never wrote. It counts as a missing file.
type unwrittenError struct{}

func (unwrittenError) Error() string {
	return "the task did not write it; the file there is older than the task"
}

func (unwrittenError) Unwrap() error { return os.ErrNotExist }

// version is a file's state, and differs after any write to it. A program can reset the modification time, but not the change time.
type version struct {
	inode             uint64
	size              int64
	modified, changed unix.Timespec
}

func versionOf(stat *unix.Stat_t) version {
	return version{inode: stat.Ino, size: stat.Size, modified: stat.Mtim, changed: stat.Ctim}
}

// awaitStableVersion returns a file's version, once any further write is sure to change it. File times advance in ticks,
// so a write within the same tick would not.
func awaitStableVersion(stat *unix.Stat_t) version {
	tick := 20 * time.Millisecond
	if stat.Ctim.Nsec == 0 {
		tick = 2 * time.Second // This file system keeps only whole seconds.
	}
	if age := time.Since(time.Unix(stat.Ctim.Unix())); age.Abs() < tick {
		time.Sleep(tick - age)
	}
	return versionOf(stat)
}

// canary tells a file that was appended to from one that was rewritten with the same beginning. The content cannot show that.
// It is a private mapping of the file's first page, with the first byte inverted. The file itself is not changed.
// Linux discards such a copy when the file is truncated, and the mapping then shows the file's new content.
type canary []byte

// newCanary returns nil for an empty or unreadable file, and outside Linux.
// It also does on a network file system, where a mapped file would keep the task from removing its folder.
func newCanary(path string, size int64) (c canary) {
	if runtime.GOOS != "linux" || driver.IsShared(path) {
		return nil
	}
	file, err := os.OpenFile(path, driver.OutputFlags, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if c, err = unix.Mmap(int(file.Fd()), 0, int(min(size, int64(os.Getpagesize()))), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE); err != nil {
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
		_ = unix.Munmap(c) // This fails only for memory that is not mapped.
	}
}

// ignoreFault keeps the process alive if something empties the file just as its mapping is used.
func ignoreFault(use func()) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	use()
}
