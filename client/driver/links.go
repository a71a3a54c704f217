package driver

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrSwapped means that a task has put a link in a volume since a path in it was checked.
var ErrSwapped = errors.New("a link has taken the place of it, or of a folder above it")

// OpenDirect opens an absolute path without following any link, so a path that was found to lie in a volume
// cannot lead out of it. On Linux the result only identifies the file, and cannot be read.
func OpenDirect(path string) (*os.File, error) { return openStepwise(path, openEntry) }

// OpenDirectToRead is OpenDirect for a file that is to be read. A link on the way gives ELOOP.
func OpenDirectToRead(path string) (*os.File, error) {
	return openStepwise(path, func(dir int, name string) (int, error) { return unix.Openat(dir, name, OutputFlags|unix.O_NOFOLLOW, 0) })
}

// openStepwise opens each name of an absolute path relative to the one before.
func openStepwise(path string, open func(dir int, name string) (int, error)) (*os.File, error) {
	at, err := unix.Open("/", lookupFlags|unix.O_DIRECTORY, 0)
	steps := strings.FieldsFunc(filepath.Clean(path), func(r rune) bool { return r == '/' })
	for i := 0; i < len(steps) && err == nil; i++ {
		parent := at
		at, err = open(parent, steps[i])
		_ = unix.Close(parent)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(at), path), nil
}

func openEntry(dir int, name string) (int, error) {
	// It asks for a folder first, because only that sets off an automount.
	fd, err := unix.Openat(dir, name, lookupFlags|unix.O_NOFOLLOW|unix.O_DIRECTORY, 0)
	if errors.Is(err, unix.ENOTDIR) {
		fd, err = unix.Openat(dir, name, lookupFlags|unix.O_NOFOLLOW, 0)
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
	// A Root can only be opened by name, so it is compared with the direct one below. The slash keeps a FIFO from being opened.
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

// MaxLinks is Linux's bound on a chain of links.
const MaxLinks = 40

// FollowLinks resolves the links in an absolute path. readLink returns "" for a path that is not a link.
func FollowLinks(place string, readLink func(string) (string, error)) (string, error) {
	done, rest := "/", strings.Split(place, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(done, rest[0])
		rest = rest[1:]
		target, err := readLink(next)
		if err != nil {
			return "", err
		}
		if target == "" {
			done = next
			continue
		}
		links++
		if links > MaxLinks {
			return "", syscall.ELOOP
		}
		if path.IsAbs(target) {
			done = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return done, nil
}
