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

// stageFiles writes a job's mounted files and script into the sandbox's folder, and returns everything that its container mounts.
func (s *sandbox) stageFiles(mounts []structs.Mount, uid int) ([]mount.Mount, error) {
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return nil, err
	}
	for _, bind := range s.job.Binds {
		if s.isNodeOwned(bind) {
			if err := s.driver.grantAccess(bind, uid); err != nil {
				return nil, driver.MountError(bind.Path, err)
			}
		}
	}
	var own []driver.Bind
	for i, files := range mounts {
		bind := driver.Bind{Host: filepath.Join(s.folder, strconv.Itoa(i)), Path: files.Path, ReadOnly: true}
		err := driver.WriteMount(bind.Host, files)
		if err == nil {
			err = s.driver.grantAccess(bind, uid)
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
		// The engine refuses two mounts at one path, so the later one replaces the earlier.
		all = slices.DeleteFunc(all, func(earlier mount.Mount) bool { return earlier.Target == bind.Path })
		all = append(all, bindMount(bind))
	}
	return all, nil
}

func bindMount(bind driver.Bind) mount.Mount {
	return mount.Mount{Type: mount.TypeBind, Source: bind.Host, Target: bind.Path, ReadOnly: bind.ReadOnly}
}

// makeMountPoint makes a bind's mount point in any staged folder that it lies in. The engine could not, as those are read-only.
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

// isNodeOwned reports whether the node made a bind's source. The driver never changes the permissions of a hostPath.
func (s *sandbox) isNodeOwned(bind driver.Bind) bool {
	source := driver.RealPath(bind.Host)
	return strings.HasPrefix(source, driver.RealPath(filepath.Dir(s.driver.Dir))+"/") || strings.HasPrefix(source, driver.MemoryPrefix())
}

// grantAccess lets a container's user use a file, or a folder and its content. The folders above keep the host's other users out.
func (d *dockerDriver) grantAccess(bind driver.Bind, uid int) error {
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
			return fs.SkipDir // This is a volume or a container's folder, whose content is left alone.
		case owner(info) != d.uid || !info.IsDir() && !info.Mode().IsRegular():
			return nil
		case !info.IsDir() && d.uid == 0 && uid != unknownUser:
			return root.Lchown(name, uid, -1) // This keeps the mode that the workflow asked for.
		default:
			return root.Chmod(name, openToAll(info.Mode(), bind.ReadOnly))
		}
	})
}

// openToAll returns a mode that lets every user read a file, search or run it if that applies, and write to it unless it is read-only.
func openToAll(mode fs.FileMode, readOnly bool) fs.FileMode {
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

// unlockVolumes opens up the folders that the container made in its volumes. An agent that is not root could not empty them otherwise.
func (s *sandbox) unlockVolumes() (err error) {
	if s.driver.uid == 0 {
		return nil
	}
	for _, bind := range s.job.Binds {
		if bind.ReadOnly || !s.isNodeOwned(bind) {
			continue
		}
		// Each round may make deeper folders readable, and so find more.
		tried := map[string]bool{}
		for locked := s.lockedFolders(bind.Host, tried); len(locked) > 0; locked = s.lockedFolders(bind.Host, tried) {
			if failed := s.unlockFolders(bind.Path, locked); failed != nil {
				err = errors.Join(err, s.driver.wrapError("opening the folders in "+bind.Path, failed))
				break
			}
		}
	}
	return err
}

// lockedFolders lists the folders below top that the agent may not empty. It adds them to tried, and skips those already there.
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

// unlockFolders has the engine unpack folders of mode 0777 over the locked ones. That keeps their content, and needs no program in the image.
func (s *sandbox) unlockFolders(path string, locked []string) error {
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
