package docker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
)

// lockPauses is for pausing containers. Until unlock is called, nothing starts or unpauses one that could swap a link.
func (d *dockerDriver) lockPauses() (unlock func()) {
	d.pausing.Lock()
	return d.lockNode(syscall.LOCK_EX, d.pausing.Unlock)
}

// holdOffPauses is for what lets a container run, or needs it to. Any number may do so at once.
func (d *dockerDriver) holdOffPauses() (unlock func()) {
	d.pausing.RLock()
	return d.lockNode(syscall.LOCK_SH, d.pausing.RUnlock)
}

// lockNode extends a lock to the node's other supervisors, which run during an upgrade.
func (d *dockerDriver) lockNode(how int, unlockOwn func()) (unlock func()) {
	folder, err := os.Open(filepath.Dir(d.Dir))
	if err != nil {
		return unlockOwn // a task must still be stopped when its node has run out of file descriptors
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(folder.Fd()), how)
	}
	return func() {
		_ = folder.Close() // only locked
		unlockOwn()
	}
}

// pause sees to it that a container does not run, and reports whether it is to be unpaused afterwards.
func (d *dockerDriver) pause(id string) (bool, error) {
	ctx, cancel := call()
	defer cancel()
	_, err := d.engine.ContainerPause(ctx, id, client.ContainerPauseOptions{})
	if err == nil {
		return true, nil
	}
	if isSilence(err) {
		return true, d.failure("pausing a container", err)
	}
	// It may be ending, which the engine takes a moment to learn.
	for end := time.Now().Add(endNotice); time.Now().Before(end); time.Sleep(execPollEvery) {
		found, failed := d.inspect(id)
		if errdefs.IsNotFound(failed) || (failed == nil && (!found.State.Running || found.State.Paused)) {
			return false, nil
		}
	}
	return false, fmt.Errorf("a running container can write to a folder above this task's subPath or hostPath, and so could turn it into a link, and the engine cannot pause it (%s): "+
		"mount the whole volume, give that container a readOnly mount, or run the agent as root beside the engine", reason(err))
}

// unpause goes on trying while the engine is away. Any other failure means that the container is not paused.
func (d *dockerDriver) unpause(id string) {
	ctx, cancel := call()
	defer cancel()
	if _, err := d.engine.ContainerUnpause(ctx, id, client.ContainerUnpauseOptions{}); err != nil && isSilence(err) {
		time.AfterFunc(removeEvery, func() { d.unpauseWhenSafe(id) })
	}
}

func (d *dockerDriver) unpauseWhenSafe(id string) {
	defer d.holdOffPauses()()
	d.unpause(id)
}
