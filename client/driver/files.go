package driver

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/internal/disk"
)

// OutputFlags open an output file without waiting for a writer, should it be a FIFO.
const OutputFlags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY | syscall.O_CLOEXEC

// OnlyRegular passes on a regular file. It closes any other, whose reading might never end.
func OnlyRegular(file *os.File) (io.ReadCloser, error) {
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = errors.New("it is a folder, not a file")
	case !info.Mode().IsRegular():
		err = errors.New("it is not a regular file")
	default:
		return file, nil
	}
	_ = file.Close() // only opened for reading
	return nil, err
}

// RemoveAll removes a folder, even if a task has left parts of it read-only.
func RemoveAll(dir string) error {
	if syscall.Rmdir(dir) == nil {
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

// FileError says what the node was doing when its files failed it. A full disk comes first, as that is what must be mended.
func FileError(doing string, err error) error {
	if errno, _ := errors.AsType[syscall.Errno](err); disk.IsFull(errno) {
		return fmt.Errorf("%w on the node, while %s", errno, doing)
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// Empty removes all that is in a folder. The folder stays, since a full disk would have no room to make it again.
func Empty(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		err = errors.Join(err, RemoveAll(filepath.Join(dir, entry.Name())))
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

// Duplicate does what starting a process would, so that the caller may close its own file.
func Duplicate(file *os.File) (*os.File, error) {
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
