package rawexec

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// A task's end is reported before its links are removed, which takes far less than unmountWait.
const unmountWait, unmountPoll = 10 * time.Second, 5 * time.Millisecond

// Hold is the turn of a task that another supervisor runs.
type Hold struct {
	driver *Driver
	turn   *turn
	vault  string
	// Stop notes that the task has been told to end.
	Stop func()
}

// Hold gives an allocation its turn at once. dir is that of the driver which runs it.
func (d *Driver) Hold(a *structs.Allocation, dir string) *Hold {
	d.mounter.countHolds(1)
	held := &turn{owner: a.ID, workflow: a.Workflow, name: a.Task.Name, answer: make(chan error, 1)}
	for _, path := range hostPaths(a.Task) {
		held.paths = append(held.paths, d.mounter.realPath(path))
	}
	serving, stop := context.WithCancel(context.Background())
	if a.Task.Daemon {
		held.daemon = serving.Done()
	}
	d.turns.change(func() { d.turns.give(held) })
	return &Hold{driver: d, turn: held, vault: filepath.Join(dir, a.ID.String()+vaultSuffix), Stop: stop}
}

// Release waits until the ended task's links are gone, and gives its turn back.
func (h *Hold) Release() {
	h.Stop()
	for began := time.Now(); time.Since(began) < unmountWait; time.Sleep(unmountPoll) {
		if _, err := os.Lstat(h.vault); err != nil {
			break
		}
	}
	h.driver.turns.change(func() { h.driver.turns.leave(h.turn) })
	h.driver.mounter.countHolds(-1)
}

// hostPaths covers all the paths at which a task's containers take turns.
func hostPaths(task *structs.Task) (paths []string) {
	containers := []*structs.Task{task}
	for _, c := range task.Containers {
		containers = append(containers, c.Task)
	}
	for _, input := range task.Inputs {
		paths = append(paths, input.Path)
	}
	for _, c := range containers {
		for _, mount := range c.Mounts {
			paths = append(paths, mount.Path)
		}
		for _, mount := range c.VolumeMounts {
			isInPlace := func(v structs.Volume) bool {
				return v.Name == mount.Volume && v.HostPath != "" && filepath.Join(v.HostPath, mount.SubPath) == filepath.Clean(mount.Path)
			}
			if !slices.ContainsFunc(task.Volumes, isInPlace) {
				paths = append(paths, mount.Path)
			}
		}
		for _, output := range task.Outputs {
			paths = append(paths, driver.Resolve(c.WorkingDir, output.Path))
		}
		for _, output := range task.Artifacts {
			paths = append(paths, driver.Resolve(c.WorkingDir, output.Path))
		}
	}
	for i, path := range paths {
		paths[i] = filepath.Clean(path)
	}
	// The others lie in the task's own folder.
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

func (m *mounter) countHolds(change int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.holds += change
}

// leadsIntoVault reports whether a path is the link of some supervisor's task.
func leadsIntoVault(path string) bool {
	target, err := os.Readlink(path)
	return err == nil && strings.HasSuffix(filepath.Dir(target), vaultSuffix)
}
