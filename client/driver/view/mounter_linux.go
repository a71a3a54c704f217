package view

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Mounter makes a series of calls, and skips all those after the first failure.
type Mounter struct{ Err error }

// Do makes a call, whose error is given the operation and the path.
func (m *Mounter) Do(op, path string, call func() error) {
	if m.Err != nil {
		return
	}
	if err := call(); err != nil {
		m.Err = &os.PathError{Op: op, Path: path, Err: err}
	}
}

// Mount is mount(2).
func (m *Mounter) Mount(source, target, kind string, flags uintptr, options ...string) {
	m.Do("mount", target, func() error { return unix.Mount(source, target, kind, flags, strings.Join(options, ",")) })
}

// MountIfThere skips a path that has gone, or that the task could not reach either.
func (m *Mounter) MountIfThere(source, target, kind string, flags uintptr) {
	if m.Err != nil {
		return
	}
	m.Mount(source, target, kind, flags)
	if errors.Is(m.Err, unix.ENOENT) || errors.Is(m.Err, unix.EACCES) {
		m.Err = nil
	}
}

// SetAttributes changes a mount's flags.
func (m *Mounter) SetAttributes(path string, flags uint, change unix.MountAttr) {
	m.Do("mount_setattr (Linux 5.12 or later)", path, func() error { return unix.MountSetattr(unix.AT_FDCWD, path, flags, &change) })
}
