package docker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/driver"
)

// An engine looks a mount's source up by name, when it starts a container and again whenever files are copied from or to it.
// A container that can write to a folder above the source could swap in a link, and so have any path of the host mounted.
// So for a Swappable bind the driver pauses those containers, checks the path, and only then lets the engine look.

// writesLabel lists the folders that a container can write to. It has file IDs and not paths, because folders can be renamed.
const writesLabel = "weir.writes"

func fileID(info fs.FileInfo) string {
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}

// writableFolders returns the file IDs of the folders that the job mounts writable.
func (s *sandbox) writableFolders() (folders []string, _ error) {
	for _, bind := range s.job.Binds {
		if bind.ReadOnly {
			continue
		}
		info, err := os.Lstat(bind.Host)
		if err != nil {
			return nil, driver.MountError(bind.Path, err)
		}
		if info.IsDir() {
			folders = append(folders, fileID(info))
		}
	}
	return folders, nil
}

// writesValue formats the value of writesLabel. The brackets keep an empty list from looking like a missing label.
func writesValue(folders []string) string { return "[ " + strings.Join(folders, " ") + " ]" }

func (s *sandbox) isSwappable() bool {
	return slices.ContainsFunc(s.job.Binds, func(bind driver.Bind) bool { return bind.Swappable })
}

// startSafely calls start, which starts the container. It guards the container's own binds against swaps,
// and does not let a container that could make a swap start while others are paused for that reason.
func (s *sandbox) startSafely(start func() error) error {
	if s.isSwappable() {
		return s.withoutSwaps(func() error {
			folders, err := s.writableFolders()
			if err == nil && !slices.Equal(folders, s.writes) {
				err = errors.New("a folder that the task mounts was replaced while its container was being made")
			}
			if err != nil {
				return err
			}
			return start()
		})
	}
	if len(s.writes) > 0 {
		defer s.driver.preventPauses()()
	}
	return start()
}

// withoutSwaps calls lookUp, in which the engine resolves the container's mounts, while no task can change where they lead.
func (s *sandbox) withoutSwaps(lookUp func() error) error {
	if !s.isSwappable() {
		return lookUp()
	}
	d := s.driver
	defer d.lockPauses()()
	// The containers of the node's other supervisors count too, and so do those of other agents that use the engine.
	others, err := d.listOfAnyNode(context.Background(), markerLabel)
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(c container.Summary) bool {
		return c.ID == s.id || c.State == container.StateCreated || c.State == container.StateExited
	})
	var paused []string
	defer func() {
		for _, id := range paused {
			d.unpause(id)
		}
	}()
	// A container may move folders until it is paused, which can give others a way to swap. So the paths are checked again
	// after each pause. Once no running container can write to a folder on the way, they cannot change any more.
	for {
		above, err := s.foldersAbove()
		if err != nil {
			return err
		}
		i := slices.IndexFunc(others, func(c container.Summary) bool { return writesToAny(c, above) })
		if i < 0 {
			return lookUp()
		}
		id := others[i].ID
		others = slices.Delete(others, i, i+1)
		pausedNow, err := d.pause(id)
		if pausedNow {
			paused = append(paused, id)
		}
		if err != nil {
			return err
		}
	}
}

// foldersAbove returns the file IDs of the folders on the way to the swappable binds. It fails if it meets a link.
func (s *sandbox) foldersAbove() (map[string]bool, error) {
	above := map[string]bool{}
	for _, bind := range s.job.Binds {
		if !bind.Swappable {
			continue
		}
		path := "/"
		for name := range strings.SplitSeq(bind.Host, "/") {
			path = filepath.Join(path, name)
			info, err := os.Lstat(path)
			if err == nil && info.Mode().Type() == fs.ModeSymlink {
				err = driver.ErrSwapped
			}
			if err != nil {
				// The cause is not wrapped, or a missing source would be taken for a missing output.
				return nil, errors.New(driver.MountError(bind.Path, err).Error())
			}
			if path != bind.Host {
				above[fileID(info)] = true
			}
		}
	}
	return above, nil
}

// writesToAny reports whether a container can write to one of the folders. One without the label is assumed to.
func writesToAny(c container.Summary, folders map[string]bool) bool {
	writes, known := c.Labels[writesLabel]
	return !known || slices.ContainsFunc(strings.Fields(writes), func(folder string) bool { return folders[folder] })
}

// lockPauses must be held to pause containers. Until unlock is called, nothing starts or unpauses one that could swap a link.
func (d *dockerDriver) lockPauses() (unlock func()) {
	d.pausing.Lock()
	return d.lockNode(syscall.LOCK_EX, d.pausing.Unlock)
}

// preventPauses must be held to let a container run, or to do something that needs it running. Any number may hold it at once.
func (d *dockerDriver) preventPauses() (unlock func()) {
	d.pausing.RLock()
	return d.lockNode(syscall.LOCK_SH, d.pausing.RUnlock)
}

// lockNode extends a lock to the node's other supervisors, which run during an upgrade.
func (d *dockerDriver) lockNode(how int, unlockOwn func()) (unlock func()) {
	folder, err := os.Open(filepath.Dir(d.Dir))
	if err != nil {
		return unlockOwn // A task must still be stoppable when its node has run out of file descriptors.
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(folder.Fd()), how)
	}
	return func() {
		_ = folder.Close()
		unlockOwn()
	}
}

// pause makes sure that a container does not run, and reports whether it must be unpaused afterwards.
func (d *dockerDriver) pause(id string) (bool, error) {
	_, err := call(d.api.ContainerPause, id, client.ContainerPauseOptions{})
	if err == nil {
		return true, nil
	}
	if isUnreachable(err) {
		return true, d.wrapError("pausing a container", err)
	}
	// The container may be ending, which the engine takes a moment to notice.
	for end := time.Now().Add(exitNoticeTimeout); time.Now().Before(end); time.Sleep(pollInterval) {
		found, failed := d.inspect(id)
		if errdefs.IsNotFound(failed) || (failed == nil && (!found.State.Running || found.State.Paused)) {
			return false, nil
		}
	}
	return false, fmt.Errorf("a running container can write to a folder above this task's subPath or hostPath, and so could turn it into a link, and the engine cannot pause it (%s): "+
		"mount the whole volume, give that container a readOnly mount, or run the agent as root beside the engine", engineMessage(err))
}

// unpause keeps trying in the background while the engine is unreachable. Any other failure means that the container is not paused.
func (d *dockerDriver) unpause(id string) {
	if _, err := call(d.api.ContainerUnpause, id, client.ContainerUnpauseOptions{}); err != nil && isUnreachable(err) {
		time.AfterFunc(outageRetry, func() { d.unpauseWhenSafe(id) })
	}
}

// unpauseWhenSafe waits until no withoutSwaps relies on any container being paused.
func (d *dockerDriver) unpauseWhenSafe(id string) {
	defer d.preventPauses()()
	d.unpause(id)
}
