package task

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// loadInputs puts each input artifact in the volume that its path lies in, or else in the task's folder.
func (t *Task) loadInputs() error {
	for i := range t.spec.Inputs {
		input := &t.spec.Inputs[i]
		t.say("loading the artifact " + input.Name)
		var dest string
		var err error
		mount, rest := mountOf(t.main.Task.VolumeMounts, input.Path)
		if mount != nil {
			dest, err = t.files.placeInVolume(mount, rest)
		} else {
			dest, err = t.files.place("input-" + strconv.Itoa(i))
		}
		var dir *os.Root
		if err == nil {
			dir, err = driver.OpenDirectRoot(filepath.Dir(dest))
		}
		if err != nil {
			return driver.FileError(fmt.Sprintf("loading the artifact %q", input.Name), err)
		}
		placed, err := t.runner.store.Load(t.ctx, t.id, input, dir, filepath.Base(dest))
		_ = dir.Close() // a folder has nothing to flush
		if err != nil {
			return err
		}
		if placed && mount == nil {
			if err := t.files.showInput(input, dest); err != nil {
				return err
			}
		}
	}
	if len(t.spec.Inputs) > 0 {
		t.say("")
	}
	return nil
}

// mountOf returns the innermost mount that holds a path, if there is one, and the path within it.
func mountOf(mounts []structs.VolumeMount, path string) (found *structs.VolumeMount, rest string) {
	for i, mount := range mounts {
		if within, ok := below(mount.Path, path); ok && (found == nil || len(mount.Path) > len(found.Path)) {
			found, rest = &mounts[i], within
		}
	}
	return found, rest
}

// placeInVolume returns the host's path of one within a mount. No link led to it when it was checked.
func (f *files) placeInVolume(mount *structs.VolumeMount, rest string) (string, error) {
	if rest == "." {
		return "", fmt.Errorf("its path is where the volume %s is mounted: give one below that", mount.Volume)
	}
	v, err := f.volume(mount.Volume)
	if err != nil {
		return "", err
	}
	parent, err := v.reach(filepath.Join(mount.SubPath, filepath.Dir(rest)))
	return filepath.Join(parent, filepath.Base(rest)), err
}

// showInput refuses an artifact that is itself a link, which a bind would follow on the host.
func (f *files) showInput(input *structs.ArtifactInput, host string) error {
	if target, err := os.Readlink(host); err == nil {
		return fmt.Errorf("the artifact %q is only a link, to %.200q", input.Name, target)
	}
	f.inputs = append(f.inputs, driver.Bind{Host: host, Path: filepath.Clean(input.Path)})
	return nil
}
