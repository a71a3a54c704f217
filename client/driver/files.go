package driver

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/internal/disk"
)

// This file has the helpers for files and paths that the drivers, the tasks and the artifact stores share.

// OutputFlags open an output file without waiting for a writer, should it be a FIFO.
const OutputFlags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY | syscall.O_CLOEXEC

// OnlyRegular takes the results of opening a file. It closes and refuses any but a regular one, since reading that might never end.
func OnlyRegular(file *os.File, err error) (io.ReadCloser, error) {
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	switch {
	case err == nil && info.Mode().IsRegular():
		return file, nil
	case err == nil && info.IsDir():
		err = errors.New("it is a folder, not a file")
	case err == nil:
		err = errors.New("it is not a regular file")
	}
	_ = file.Close()
	return nil, err
}

// RemoveAll removes a folder, even if a task has left parts of it read-only.
func RemoveAll(dir string) error {
	// Most tasks leave their folder empty, and this is the cheapest way to remove it.
	if err := syscall.Rmdir(dir); err == nil {
		return nil
	}
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// Whatever cannot be unlocked fails the second try.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// FileError adds to an error what the node was doing. If the disk is full the message starts with that, as the thing to fix.
func FileError(doing string, err error) error {
	if errno, _ := errors.AsType[syscall.Errno](err); disk.IsFull(errno) {
		return fmt.Errorf("%w on the node, while %s", errno, doing)
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// Empty removes all that is in a folder. The folder stays, since a full disk would have no room to make it again.
func Empty(dir string) error { return EachEntry(dir, RemoveAll) }

// EachEntry calls visit with the path of each entry in a folder, and joins the errors. A missing folder has no entries.
func EachEntry(dir string, visit func(path string) error) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		err = errors.Join(err, visit(filepath.Join(dir, entry.Name())))
	}
	return err
}

// RealPath resolves the symbolic links in as much of an absolute path as exists.
func RealPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(RealPath(parent), filepath.Base(path))
	}
	return path
}

// Duplicate returns copies of the output streams, as a child process would get, which stay open when the originals are closed.
func (s Stdio) Duplicate() (stdout, stderr *os.File, err error) {
	if stdout, err = duplicate(s.Out); err != nil {
		return nil, nil, err
	}
	if stderr, err = duplicate(s.Err); err != nil {
		return nil, nil, errors.Join(err, stdout.Close())
	}
	return stdout, stderr, nil
}

func duplicate(file *os.File) (*os.File, error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	var copied int
	if failed := raw.Control(func(fd uintptr) { copied, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }); failed != nil {
		return nil, failed
	}
	if err != nil {
		return nil, fmt.Errorf("opening the task's output: %w", err)
	}
	return os.NewFile(uintptr(copied), file.Name()), nil
}

// MaxSpares is how many unused folders a driver keeps for later tasks, since making and removing one can cost as much
// as running a short task. It is about as many as a busy node uses at once.
const MaxSpares = 128

var stamp = time.Unix(1_000_000_000, 0)

// Stamp gives a folder a modification time long past, so that IsUntouched can tell whether it is fit for reuse.
func Stamp(dir string) error { return os.Chtimes(dir, stamp, stamp) }

// IsUntouched reports whether a folder has this mode and is still stamped. Any change to its entries replaces the stamp.
func IsUntouched(dir string, mode fs.FileMode) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.ModTime().Equal(stamp) && info.Mode()&^fs.ModeSetgid == fs.ModeDir|mode
}

// WithinAny reports whether a clean absolute path is one of dirs or lies below one. Unlike Within, it accepts "/" as a dir.
func WithinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return dir == "/" || Within(path, dir) })
}

// Within reports whether a clean path is dir or lies below it. No path counts as lying below "/": use WithinAny if dir may be that.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/')
}
