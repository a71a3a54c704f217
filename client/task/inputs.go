package task

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// loadInputs fetches the input artifacts, before any container starts.
func (t *Task) loadInputs() error {
	for i := range t.spec.Inputs {
		t.reportWait(t.main, "loading the artifact "+t.spec.Inputs[i].Name)
		if err := t.loadInput(&t.spec.Inputs[i], i); err != nil {
			return err
		}
	}
	if len(t.spec.Inputs) > 0 {
		t.reportWait(t.main, "")
	}
	return nil
}

// loadInput puts an artifact in the volume that its path lies in. Any other goes in the task's folder, and is bound to its path.
func (t *Task) loadInput(input *structs.ArtifactInput, number int) (err error) {
	var dest string
	mount, rest := mountOf(t.main.Task.VolumeMounts, input.Path)
	if mount != nil {
		dest, err = t.files.placeInVolume(mount, rest)
	} else {
		dest, err = t.files.place("input-" + strconv.Itoa(number))
	}
	var dir *os.Root
	if err == nil {
		dir, err = driver.OpenDirectRoot(filepath.Dir(dest))
	}
	if err != nil {
		return driver.FileError(fmt.Sprintf("loading the artifact %q", input.Name), err)
	}
	defer dir.Close()
	placed, err := t.runner.store.Load(t.withRoute(t.ctx), t.id, input, dir, filepath.Base(dest))
	// A volume that is too small would be so on any node, so the error must not pass for a full disk.
	if mount != nil && t.files.volumes[mount.Volume].inMemory && errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("the artifact %q does not fit in the volume %s, which is in memory", input.Name, mount.Volume)
	}
	if err != nil || !placed {
		return err
	}
	if mount != nil {
		if !t.files.volumes[mount.Volume].isHostPath {
			t.files.inputsInVolumes = append(t.files.inputsInVolumes, dest)
		}
		return nil
	}
	// A bind would follow a link on the host, and so could show the task any of the host's files.
	if target, err := os.Readlink(dest); err == nil {
		return fmt.Errorf("the artifact %q is only a link, to %.200q", input.Name, target)
	}
	t.files.inputs = append(t.files.inputs, driver.Bind{Host: dest, Path: filepath.Clean(input.Path)})
	return nil
}

// inputsIn lists the input artifacts that a container sees through its mounts. binds has one for each of those, in their order.
func (f *files) inputsIn(mounts []structs.VolumeMount, binds []driver.Bind) (inputs []driver.Bind) {
	for _, input := range f.inputsInVolumes {
		for i, mount := range mounts {
			// The bind's own source may be a pin, which the input's path does not pass through.
			source := driver.RealPath(filepath.Join(f.volumes[mount.Volume].path, mount.SubPath))
			if !driver.Within(input, source) {
				continue
			}
			seen := binds[i]
			seen.Host, seen.Path = seen.Host+input[len(source):], seen.Path+input[len(source):]
			if innermost, _ := mountOf(mounts, seen.Path); innermost == &mounts[i] {
				inputs = append(inputs, seen)
			}
		}
	}
	return inputs
}

// mountOf returns the innermost mount that holds a path, if there is one, and the path within it.
func mountOf(mounts []structs.VolumeMount, path string) (found *structs.VolumeMount, rest string) {
	for i, mount := range mounts {
		within, err := filepath.Rel(mount.Path, path)
		if err == nil && filepath.IsLocal(within) && (found == nil || len(mount.Path) > len(found.Path)) {
			found, rest = &mounts[i], within
		}
	}
	return found, rest
}

// placeInVolume returns where on the host a path within a mount is. The folders above it were free of links when they were checked.
func (f *files) placeInVolume(mount *structs.VolumeMount, rest string) (string, error) {
	if rest == "." {
		return "", fmt.Errorf("its path is where the volume %s is mounted: give one below that", mount.Volume)
	}
	v, err := f.volume(mount.Volume)
	if err != nil {
		return "", err
	}
	parent, err := v.makeSubPath(filepath.Join(mount.SubPath, filepath.Dir(rest)))
	return filepath.Join(parent, filepath.Base(rest)), err
}
