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

// During an upgrade, an earlier supervisor may still be running tasks at the host's paths. Its successor holds a turn
// (see turns.go) on behalf of each, so that its own tasks keep away from those paths.

// HoldTurn takes the turn of a task that another supervisor is already running, without waiting. tasksDir is that supervisor's.
func (d *Driver) HoldTurn(a *structs.Allocation, tasksDir string) *driver.Turn {
	d.mounter.countForeignTasks(1)
	held := &turn{owner: a.ID, workflow: a.Workflow, name: a.Task.Name, answer: make(chan error, 1)}
	for _, path := range hostPaths(a.Task) {
		held.paths = append(held.paths, d.mounter.realPath(path))
	}
	live, stop := context.WithCancel(context.Background())
	if a.Task.Daemon {
		held.daemon = live.Done()
	}
	d.turns.change(func() { d.turns.grant(held) })
	release := func() {
		stop()
		awaitRemoval(filepath.Join(tasksDir, a.ID.String()+mountDirSuffix))
		d.turns.change(func() { d.turns.release(held) })
		d.mounter.countForeignTasks(-1)
	}
	return &driver.Turn{Stop: stop, Release: release}
}

// awaitRemoval waits until a task's links are gone. A supervisor removes them just after it reports the task's end.
func awaitRemoval(mountDir string) {
	const timeout, interval = 10 * time.Second, 5 * time.Millisecond
	for began := time.Now(); time.Since(began) < timeout; time.Sleep(interval) {
		if _, err := os.Lstat(mountDir); err != nil {
			return
		}
	}
}

// hostPaths works out from a task's spec every path at which its containers may have taken a turn.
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
			// A hostPath that is mounted at its own path needs no link, and so no turn.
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
	// A relative path lies in the task's own folder.
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

func (m *mounter) countForeignTasks(change int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.foreignTasks += change
}

// leadsIntoMountDir reports whether a path is a link that any supervisor has made for a task.
func leadsIntoMountDir(path string) bool {
	target, err := os.Readlink(path)
	return err == nil && strings.HasSuffix(filepath.Dir(target), mountDirSuffix)
}
