package oci

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/view"
	"github.com/weirflow/weir/client/network"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/structs"
)

// pod is what the containers of one allocation share. It lasts while any has a sandbox, or HoldNetwork holds it.
type pod struct {
	driver *ociDriver
	id     structs.AllocationID
	users  int // guarded by the driver's mu

	mu sync.Mutex
	// network is nil on the host's. It must not serve another task if tainted is set.
	network *network.Network
	tainted bool
	// A pod of several containers has an IPC namespace, and a mount namespace with its /dev/shm at the driver's folder.
	ipc, mounts *os.File
}

// HoldNetwork keeps an allocation's pod, once it is made, even while none of its containers exists.
func (d *ociDriver) HoldNetwork(id structs.AllocationID) (release func() error) {
	return d.joinPod(id).leave
}

func (d *ociDriver) joinPod(id structs.AllocationID) *pod {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pods[id] == nil {
		d.pods[id] = &pod{driver: d, id: id}
	}
	d.pods[id].users++
	return d.pods[id]
}

// open makes the namespaces, unless another container has done so.
func (p *pod) open(job *driver.Job, mayChangeNetwork bool) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tainted = p.tainted || mayChangeNetwork || job.Daemon
	if p.network == nil && !job.Task.HostNetwork {
		if p.network, err = p.driver.Networks.Open(job.Workflow); err != nil {
			return driver.NodeFault(fmt.Errorf("making the task's network: %w", err))
		}
	}
	if p.mounts == nil && job.Shared {
		if _, err := process.OnDisposableThread(func() (*process.Tree, error) { return nil, p.share() }); err != nil {
			return fmt.Errorf("making the task's shared memory: %w", err)
		}
	}
	return nil
}

func (p *pod) share() (err error) {
	if err := errors.Join(os.MkdirAll(p.driver.Dir, 0o700), view.Unshare("", unix.CLONE_NEWIPC)); err != nil {
		return err
	}
	var m view.Mounter
	mountSharedMemory(&m, p.driver.Dir)
	if m.Err != nil {
		return m.Err
	}
	ipc, err := os.Open("/proc/thread-self/ns/ipc")
	if err != nil {
		return err
	}
	if p.mounts, err = os.Open("/proc/thread-self/ns/mnt"); err != nil {
		return errors.Join(err, ipc.Close())
	}
	p.ipc = ipc
	return nil
}

// enter permanently moves the calling thread into the pod, with a mount namespace and a host name of its own.
func (p *pod) enter(hostname string) error {
	if p.network != nil {
		if err := p.network.Enter(); err != nil {
			return err
		}
	}
	if p.mounts == nil {
		return view.Unshare(hostname, unix.CLONE_NEWIPC)
	}
	if err := errors.Join(join(p.mounts, unix.CLONE_NEWNS), join(p.ipc, unix.CLONE_NEWIPC)); err != nil {
		return err
	}
	return view.Unshare(hostname, 0)
}

// join permanently moves the calling thread into the namespaces of a file.
func join(file *os.File, namespaces int) error {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	return os.NewSyscallError("setns", unix.Setns(int(file.Fd()), namespaces))
}

// address is empty on the host's network.
func (p *pod) address() string {
	if p.network == nil {
		return ""
	}
	return p.network.Address().String()
}

// leave removes the pod once its last user has left.
func (p *pod) leave() error {
	if p == nil || p.driver == nil {
		return nil
	}
	p.driver.mu.Lock()
	p.users--
	last := p.users == 0
	if last {
		delete(p.driver.pods, p.id)
	}
	p.driver.mu.Unlock()
	if !last {
		return nil
	}
	_, _ = p.ipc.Close(), p.mounts.Close() // Closing a nil file only returns an error.
	if p.network == nil {
		return nil
	}
	return p.network.Close(!p.tainted)
}
