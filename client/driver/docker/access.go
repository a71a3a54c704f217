package docker

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/driver"
)

// isStaged tells what the node made for a task from a hostPath, whose permissions are not ours to change.
func (s *sandbox) isStaged(bind driver.Bind) bool {
	return strings.HasPrefix(driver.RealPath(bind.Host), driver.RealPath(filepath.Dir(s.driver.Dir))+"/")
}

// share lets a container's user use a file or a folder. Other users of the host are still kept out by the folders above it.
func (d *dockerDriver) share(bind driver.Bind, uid int) error {
	info, err := os.Lstat(bind.Host)
	if err != nil || uid == d.uid || owner(info) != d.uid {
		return err
	}
	var wanted fs.FileMode
	switch {
	case info.IsDir():
		wanted = 0o777
	case !info.Mode().IsRegular() || uid == 0:
		return nil
	case d.uid == 0 && uid != unknownUser:
		// This keeps the mode that the workflow asked for.
		return os.Lchown(bind.Host, uid, -1)
	default:
		wanted = 0o666 | (info.Mode()&0o100)>>6*0o111
	}
	if bind.ReadOnly {
		wanted &^= 0o222
	}
	return os.Chmod(bind.Host, info.Mode()|wanted)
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
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o777}); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	ctx, cancel := call()
	defer cancel()
	_, err := s.driver.engine.CopyToContainer(ctx, s.id, client.CopyToContainerOptions{DestinationPath: path, Content: &content})
	return err
}
