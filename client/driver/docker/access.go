package docker

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/driver"
)

// isStaged tells what the node made for a task from a hostPath, whose permissions are not ours to change.
func (s *sandbox) isStaged(bind driver.Bind) bool {
	return strings.HasPrefix(driver.RealPath(bind.Host), driver.RealPath(filepath.Dir(s.driver.Dir))+"/")
}

// share lets a container's user use a file, or a folder with all that is in it. The folders above keep the host's other users out.
func (d *dockerDriver) share(bind driver.Bind, uid int) error {
	if uid == 0 || uid == d.uid {
		return nil
	}
	// A container that is already running may put links in the way.
	root, err := driver.OpenDirectRoot(filepath.Dir(bind.Host))
	if err != nil {
		return err
	}
	defer root.Close()
	top := filepath.Base(bind.Host)
	return fs.WalkDir(root.FS(), top, func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		switch {
		case err != nil:
			return err
		case info.IsDir() && (owner(info) != d.uid || name == top && info.Mode().Perm() == 0o777):
			return fs.SkipDir // a volume, whose content is the containers' own affair
		case owner(info) != d.uid || !info.IsDir() && !info.Mode().IsRegular():
			return nil
		case !info.IsDir() && d.uid == 0 && uid != unknownUser:
			return root.Lchown(name, uid, -1) // this keeps the mode that the workflow asked for
		default:
			return root.Chmod(name, widened(info.Mode(), bind.ReadOnly))
		}
	})
}

func widened(mode fs.FileMode, readOnly bool) fs.FileMode {
	if mode.IsDir() || mode&0o100 != 0 {
		mode |= 0o111
	}
	if !readOnly {
		mode |= 0o222
	}
	return mode | 0o444
}

func owner(info fs.FileInfo) int {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Uid)
	}
	return unknownUser
}

// reclaim opens the folders that the container made in its volumes, which an agent that is not root could not empty.
func (s *sandbox) reclaim() (err error) {
	if s.driver.uid == 0 {
		return nil
	}
	for _, bind := range s.job.Binds {
		if bind.ReadOnly || !s.isStaged(bind) {
			continue
		}
		// Each round may bring deeper folders to light.
		tried := map[string]bool{}
		for locked := s.lockedFolders(bind.Host, tried); len(locked) > 0; locked = s.lockedFolders(bind.Host, tried) {
			if failed := s.unlock(bind.Path, locked); failed != nil {
				err = errors.Join(err, s.driver.failure("opening the folders in "+bind.Path, failed))
				break
			}
		}
	}
	return err
}

func (s *sandbox) lockedFolders(top string, tried map[string]bool) (locked []string) {
	// What cannot be read yet is left for the next round.
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != top && !tried[path] {
			if info, err := entry.Info(); err == nil && owner(info) != s.driver.uid && info.Mode()&(fs.ModeSticky|0o007) != 0o007 {
				tried[path] = true
				locked = append(locked, strings.TrimPrefix(path, top+"/"))
			}
		}
		return nil
	})
	return locked
}

// unlock has the engine unpack open folders over the locked ones. That keeps their content, and needs no program in the image.
func (s *sandbox) unlock(path string, locked []string) error {
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	for _, name := range locked {
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o777, ModTime: time.Now()}); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return s.withoutSwaps(func() error {
		ctx, cancel := call()
		defer cancel()
		_, err := s.driver.engine.CopyToContainer(ctx, s.id, client.CopyToContainerOptions{DestinationPath: path, Content: &content})
		return err
	})
}
