package exec

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/weirflow/weir/client/driver"
)

// chownFiles gives the files that were made for a task to its user and its fsGroup, if it has those.
func (s *sandbox) chownFiles() error {
	user := s.rights.User
	if user == nil {
		return nil
	}
	if user.Uid != 0 {
		s.root.reusable = false
		if err := changeTree(driver.RealPath(s.root.dir), chownTo(user)); err != nil {
			return err
		}
	}
	for _, bind := range s.binds {
		if !s.layout.isNodeOwned(bind.Host) {
			continue
		}
		info, err := os.Stat(bind.Host)
		// A folder that is open to all is a volume, whose files keep their owners.
		if err == nil && user.Uid != 0 && (!info.IsDir() || info.Mode().Perm() != 0o777) {
			err = changeTree(bind.Host, chownTo(user))
		}
		if err == nil && s.rights.FSGroup != nil && info.IsDir() && !bind.ReadOnly {
			err = changeTree(bind.Host, shareWith(*s.rights.FSGroup, 0o060))
		}
		if err != nil {
			return driver.MountError(bind.Path, err)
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

// chownTo gives root's files to the user, and leaves the others alone.
func chownTo(user *syscall.Credential) fileChange {
	return func(in *os.Root, name string, info fs.FileInfo) error {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid != 0 {
			return nil
		}
		return in.Lchown(name, int(user.Uid), int(user.Gid))
	}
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

// chownPipes lets the user open /dev/stdout and /dev/stderr.
func chownPipes(stdio driver.Stdio, user *syscall.Credential) {
	for _, file := range []*os.File{stdio.Out, stdio.Err} {
		if info, err := file.Stat(); err == nil && info.Mode().Type() == fs.ModeNamedPipe {
			_ = file.Chown(int(user.Uid), -1) // The inherited streams work even if this fails.
		}
	}
}
