package driver

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrSwapped is met where a task has changed a volume since a path in it was checked.
var ErrSwapped = errors.New("a link has taken the place of it, or of a folder above it")

// OpenDirect takes hold of what is at an absolute path, and follows no link to get there.
// So a path that was once found to lie in a volume cannot lead out of it. On Linux the file cannot be read.
func OpenDirect(path string) (*os.File, error) {
	at, err := unix.Open("/", reachFlags|unix.O_DIRECTORY, 0)
	steps := strings.FieldsFunc(filepath.Clean(path), func(r rune) bool { return r == '/' })
	for i := 0; i < len(steps) && err == nil; i++ {
		parent := at
		at, err = openEntry(parent, steps[i])
		_ = unix.Close(parent) // a folder has nothing to flush
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(at), path), nil
}

func openEntry(dir int, name string) (int, error) {
	// Asking for a folder first also sets off an automount.
	fd, err := unix.Openat(dir, name, reachFlags|unix.O_NOFOLLOW|unix.O_DIRECTORY, 0)
	if errors.Is(err, unix.ENOTDIR) {
		fd, err = unix.Openat(dir, name, reachFlags|unix.O_NOFOLLOW, 0)
	}
	if errors.Is(err, unix.ELOOP) {
		return 0, ErrSwapped
	} else if err != nil {
		return 0, err
	}
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	if err == nil && stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		err = ErrSwapped
	}
	if err != nil {
		return 0, errors.Join(err, unix.Close(fd))
	}
	return fd, nil
}

// OpenDirectRoot is OpenDirect for a folder that is to be worked in.
func OpenDirectRoot(dir string) (*os.Root, error) {
	direct, err := OpenDirect(dir)
	if err != nil {
		return nil, err
	}
	defer direct.Close()
	// A Root can only be had by name. The slash keeps a FIFO from being opened.
	root, err := os.OpenRoot(dir + "/")
	if err != nil {
		return nil, err
	}
	wanted, wantedErr := direct.Stat()
	got, gotErr := root.Stat(".")
	err = errors.Join(wantedErr, gotErr)
	if err == nil && !os.SameFile(wanted, got) {
		err = &fs.PathError{Op: "open", Path: dir, Err: ErrSwapped}
	}
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return root, nil
}
