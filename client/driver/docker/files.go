package docker

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/mount"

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
		if err := s.driver.writeFiles(bind.Host, files, uid); err != nil {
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

func (d *dockerDriver) writeFiles(place string, files structs.Mount, uid int) error {
	if err := driver.WriteMount(place, files); err != nil {
		return err
	}
	return d.share(driver.Bind{Host: place, ReadOnly: true}, uid)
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
