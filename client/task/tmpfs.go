package task

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// A volume in memory is a tmpfs of its own, which needs the right to mount. Failing that, it is a private folder of the
// machine's /dev/shm, which has no size of its own. Both are listed among the task's pins, and so are removed as those are.

// memoryLink is the link, among a task's pins, to its folder in /dev/shm.
const memoryLink = "memory"

// sharedMemory takes the place of an engine's own /dev/shm in a task that has an output there, since that is gone with the container.
// No volume of a workflow has such a name.
var sharedMemory = structs.Volume{Name: "/dev/shm", Memory: true}

// volumes returns the task's, and sharedMemory if it needs that.
func (t *Task) volumes() []structs.Volume {
	if t.main == nil || !t.driver.UsesEngine() {
		return t.spec.Volumes
	}
	isLost := func(path string) bool {
		mount, _ := mountOf(t.main.Task.VolumeMounts, path)
		return mount == nil && driver.Within(driver.Resolve(cmp.Or(t.main.Task.WorkingDir, "/"), path), sharedMemory.Name)
	}
	if slices.ContainsFunc(t.spec.Outputs, func(output structs.OutputFile) bool { return isLost(output.Path) }) ||
		slices.ContainsFunc(t.spec.Artifacts, func(output structs.ArtifactOutput) bool { return isLost(output.Path) }) {
		return append(slices.Clip(t.spec.Volumes), sharedMemory)
	}
	return t.spec.Volumes
}

// mountsOf returns a container's mounts, and one of sharedMemory if the task has that and the container has nothing else there.
func (t *Task) mountsOf(c *container) []structs.VolumeMount {
	_, has := t.files.volumes[sharedMemory.Name]
	if own, _ := mountOf(c.Task.VolumeMounts, sharedMemory.Name); !has || own != nil {
		return c.Task.VolumeMounts
	}
	return append(slices.Clip(c.Task.VolumeMounts), structs.VolumeMount{Volume: sharedMemory.Name, Path: sharedMemory.Name})
}

// makeMemoryVolumes makes the volumes that ask for memory. It leaves those that cannot have it to makeVolumes, with a note.
func (t *Task) makeMemoryVolumes(volumes []structs.Volume) error {
	for i, given := range volumes {
		if !given.Memory {
			continue
		}
		name := "volume-" + strconv.Itoa(i)
		path, err := t.mountMemory(name, given)
		if err == nil && path == "" {
			path, err = t.borrowMemory(name, given)
		}
		if err != nil {
			return driver.FileError("preparing the volume "+given.Name, err)
		}
		if path != "" {
			t.files.add(given.Name, volume{path: path, inMemory: true})
		}
	}
	return nil
}

// mountMemory mounts a tmpfs, and returns its path. It returns "" if it may not, or if the task's engine would not see it.
func (t *Task) mountMemory(name string, given structs.Volume) (string, error) {
	t.files.used = true
	if err := os.MkdirAll(t.files.pins(), 0o700); err != nil {
		return "", err
	}
	point := filepath.Join(driver.RealPath(t.files.pins()), name)
	if err := makeOpenFolder(point); err != nil {
		return "", err
	}
	if err := mountTmpfs(point, given.SizeLimit); err == nil && t.canBindFrom(point) {
		return point, nil
	}
	unmountPin(point)
	return "", os.Remove(point)
}

// borrowMemory makes a folder in /dev/shm, and returns its path. It returns "" if that will not do.
func (t *Task) borrowMemory(name string, given structs.Volume) (string, error) {
	onDisk := func(why error) (string, error) {
		t.addNote(fmt.Sprintf("the volume %s is on disk, not in memory: the node cannot mount a tmpfs for it, and %v", given.Name, why))
		return "", nil
	}
	shared := driver.SharedMemory()
	if err := checkTmpfs(shared); err != nil {
		return onDisk(err)
	}
	if !t.canBindFrom(shared) {
		return onDisk(errors.New("the container engine does not see the node's /dev/shm"))
	}
	if t.files.borrowed == "" {
		dir, err := t.files.outsideFolder(memoryLink, driver.MemoryPrefix())
		if err != nil {
			return onDisk(err)
		}
		t.files.borrowed = dir
	}
	if given.SizeLimit > 0 {
		t.addNote(fmt.Sprintf("the sizeLimit of the volume %s is not applied: the node cannot mount a tmpfs for it, so it lies in /dev/shm", given.Name))
	}
	path := filepath.Join(t.files.borrowed, name)
	return path, makeOpenFolder(path)
}

// canBindFrom reports whether whatever makes the task's mounts sees the same file system at a mount point as this process.
func (t *Task) canBindFrom(point string) bool {
	if engine, ok := t.driver.Driver.(driver.Virtualizer); ok && engine.IsOnAnotherKernel(t.ctx) {
		return false
	}
	return !t.driver.UsesEngine() || engineHasMount(t.driver.Engine, point)
}

// hidden returns the host's paths that a container must not see. Drivers also take those for the node's own.
func (t *Task) hidden() []string {
	if t.files.borrowed == "" {
		return t.settings.Hidden
	}
	return append([]string{t.files.borrowed}, t.settings.Hidden...)
}
