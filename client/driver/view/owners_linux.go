package view

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/weirflow/weir/client/driver"
)

// ChownBinds gives the files that the node made for a task to its user and its fsGroup, which may be nil. own are the node's folders.
func ChownBinds(binds []driver.Bind, own []string, user *syscall.Credential, fsGroup *int64) error {
	isAgent := int(user.Uid) == os.Geteuid()
	for _, bind := range binds {
		if !driver.WithinAny(bind.Host, own) {
			continue
		}
		info, err := os.Stat(bind.Host)
		if err == nil && !isAgent && !bind.Volume {
			err = Chown(bind.Host, user)
		}
		if err == nil && fsGroup != nil && info.IsDir() && !bind.ReadOnly {
			err = changeTree(bind.Host, shareWith(*fsGroup, 0o060))
		}
		if err != nil {
			return driver.MountError(bind.Path, err)
		}
	}
	return nil
}

// ChownInputs gives a job's input artifacts to its user, also those in a volume and those that an earlier container was given.
// Git, for one, refuses a repository that its user does not own.
func ChownInputs(job *driver.Job, user *syscall.Credential) error {
	if int(user.Uid) == os.Geteuid() && !job.Shared {
		return nil
	}
	for _, input := range job.Inputs {
		err := changeTree(input.Host, func(in *os.Root, name string, _ fs.FileInfo) error {
			return in.Lchown(name, int(user.Uid), int(user.Gid))
		})
		// An earlier container may have removed it, or put a link in its place.
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, driver.ErrSwapped) {
			return driver.MountError(input.Path, err)
		}
	}
	return nil
}

// fileChange changes the owner or mode of the named file in a folder.
type fileChange func(in *os.Root, name string, info fs.FileInfo) error

// changeTree applies a change to a file, or to a folder and everything in it.
// It follows no link to it or out of it, because another container may be making links there.
func changeTree(path string, change fileChange) error {
	dir, top := path, "."
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		dir, top = filepath.Split(path)
	}
	in, err := driver.OpenDirectRoot(dir)
	if err != nil {
		return err
	}
	defer in.Close()
	return fs.WalkDir(in.FS(), top, func(name string, _ fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = in.Lstat(name)
		}
		if err == nil && info.Mode().Type() != fs.ModeSymlink {
			err = change(in, name, info)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// Chown gives the agent's files at and below a path to a user, and leaves the others alone.
func Chown(path string, user *syscall.Credential) error {
	agent := uint32(os.Geteuid())
	return changeTree(path, func(in *os.Root, name string, info fs.FileInfo) error {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid != agent {
			return nil
		}
		return in.Lchown(name, int(user.Uid), int(user.Gid))
	})
}

// shareWith gives a group access to files, as Kubernetes does for an fsGroup.
func shareWith(group int64, access fs.FileMode) fileChange {
	return func(in *os.Root, name string, info fs.FileInfo) error {
		mode := info.Mode() | access
		if info.IsDir() {
			mode |= fs.ModeSetgid | 0o010
		}
		if err := in.Lchown(name, -1, int(group)); err != nil {
			return err
		}
		return in.Chmod(name, mode)
	}
}

// ChownPipes lets the user open /dev/stdout and /dev/stderr.
func ChownPipes(stdio driver.Stdio, user *syscall.Credential) {
	for _, file := range []*os.File{stdio.Out, stdio.Err} {
		if info, err := file.Stat(); err == nil && info.Mode().Type() == fs.ModeNamedPipe {
			_ = file.Chown(int(user.Uid), -1) // The inherited streams work even if this fails.
		}
	}
}
