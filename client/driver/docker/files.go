package docker

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// stage writes a job's own files into the sandbox's folder, and returns all that its container mounts.
func (s *sandbox) stage(mounts []structs.Mount, uid int) ([]mount.Mount, error) {
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return nil, err
	}
	for _, bind := range s.job.Binds {
		if s.isStaged(bind) {
			if err := s.driver.share(bind, uid); err != nil {
				return nil, driver.MountError(bind.Path, err)
			}
		}
	}
	var own []driver.Bind
	for i, files := range mounts {
		bind := driver.Bind{Host: filepath.Join(s.folder, strconv.Itoa(i)), Path: files.Path, ReadOnly: true}
		err := driver.WriteMount(bind.Host, files)
		if err == nil {
			err = s.driver.share(bind, uid)
		}
		if err != nil {
			return nil, driver.MountError(files.Path, err)
		}
		own = append(own, bind)
	}
	if script := s.job.Task.Script; script != "" {
		bind := driver.Bind{Host: filepath.Join(s.folder, "script"), Path: driver.ScriptPath}
		if err := driver.WriteMounted(bind.Host, script, 0o755); err != nil {
			return nil, err
		}
		own = append(own, bind)
	}
	var all []mount.Mount
	for _, bind := range slices.Concat(s.job.Binds, own) {
		if err := makeMountPoint(bind, own); err != nil {
			return nil, driver.MountError(bind.Path, err)
		}
		// The engine refuses two at one path.
		all = slices.DeleteFunc(all, func(earlier mount.Mount) bool { return earlier.Target == bind.Path })
		all = append(all, bindMount(bind))
	}
	return all, nil
}

func bindMount(bind driver.Bind) mount.Mount {
	return mount.Mount{Type: mount.TypeBind, Source: bind.Host, Target: bind.Path, ReadOnly: bind.ReadOnly}
}

// makeMountPoint makes room for a bind in those of ours that it lies in, where the engine could not, as they are read-only.
func makeMountPoint(bind driver.Bind, own []driver.Bind) error {
	for _, outer := range own {
		rest, inside := strings.CutPrefix(bind.Path, outer.Path+"/")
		if !inside {
			continue
		}
		point := filepath.Join(outer.Host, rest)
		if _, err := os.Lstat(point); err == nil {
			continue
		}
		info, err := os.Stat(bind.Host)
		if err == nil && info.IsDir() {
			err = os.MkdirAll(point, 0o755)
		} else if err == nil {
			err = driver.WriteMounted(point, "", 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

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
		_, err := call(s.driver.api.CopyToContainer, s.id, client.CopyToContainerOptions{DestinationPath: path, Content: &content})
		return err
	})
}
