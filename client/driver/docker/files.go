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

// stageFiles writes a job's mounted files and script into the sandbox's folder, and returns everything that its container mounts.
func (s *sandbox) stageFiles(mounts []structs.Mount) ([]mount.Mount, error) {
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return nil, err
	}
	for _, bind := range s.job.Binds {
		if s.isNodeOwned(bind) && !slices.Contains(s.job.Inputs, bind) {
			if err := s.grantAccess(bind, false); err != nil {
				return nil, driver.MountError(bind.Path, err)
			}
		}
	}
	for _, input := range s.job.Inputs {
		if err := s.grantAccess(input, true); err != nil {
			return nil, driver.MountError(input.Path, err)
		}
	}
	var own []driver.Bind
	for i, files := range mounts {
		bind := driver.Bind{Host: filepath.Join(s.folder, strconv.Itoa(i)), Path: files.Path, ReadOnly: true}
		err := driver.WriteMount(bind.Host, files)
		if err == nil {
			err = s.grantAccess(bind, false)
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
