package exec

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/weirflow/weir/client/driver"
)

// handOver lets a task that is not root, or that has an fsGroup, use the files that were made for it.
func (s *sandbox) handOver() error {
	user := s.rights.User
	if user == nil {
		return nil
	}
	if user.Uid != 0 {
		s.root.plain = false
		if err := eachFile(driver.RealPath(s.root.dir), giveTo(user)); err != nil {
			return err
		}
	}
	for _, bind := range s.binds {
		if !s.layout.isNodes(bind.Host) {
			continue
		}
		info, err := os.Stat(bind.Host)
		// A folder that is open to all is a volume, whose files stay with whoever wrote them.
		if err == nil && user.Uid != 0 && (!info.IsDir() || info.Mode().Perm() != 0o777) {
			err = eachFile(bind.Host, giveTo(user))
		}
		if err == nil && s.rights.FSGroup != nil && info.IsDir() && !bind.ReadOnly {
			err = eachFile(bind.Host, shareWith(*s.rights.FSGroup, 0o060))
		}
		if err != nil {
			return driver.MountError(bind.Path, err)
		}
	}
	return nil
}

type fileChange func(in *os.Root, name string, info fs.FileInfo) error

// eachFile changes a file, or a folder and all in it. Another container may be at work there, so no link may lead to it or out of it.
func eachFile(path string, change fileChange) error {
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

// giveTo changes only what is root's.
func giveTo(user *syscall.Credential) fileChange {
	return func(in *os.Root, name string, info fs.FileInfo) error {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid != 0 {
			return nil
		}
		return in.Lchown(name, int(user.Uid), int(user.Gid))
	}
}

// shareWith does what Kubernetes does for an fsGroup.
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

// handOverPipes lets the user open /dev/stdout and /dev/stderr.
func handOverPipes(stdio driver.Stdio, user *syscall.Credential) {
	for _, file := range []*os.File{stdio.Out, stdio.Err} {
		if info, err := file.Stat(); err == nil && info.Mode().Type() == fs.ModeNamedPipe {
			_ = file.Chown(int(user.Uid), -1) // the streams themselves work without it
		}
	}
}
