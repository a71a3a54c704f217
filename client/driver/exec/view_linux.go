package exec

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
)

// hostnameBytes is the kernel's limit.
const hostnameBytes = 64

// view holds descriptors of a task's mount namespace and root. They keep its mounts alive, so that outputs can be read after it ends.
type view struct{ namespace, root int }

// unshareMounts permanently gives the calling thread a mount namespace and a host name of its own.
func unshareMounts(hostname string) error {
	if err := unshare(unix.CLONE_NEWNS, hostname); err != nil {
		return err
	}
	return os.NewSyscallError("mount", unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
}

// unshare gives the calling thread its own root, working directory and host name, and whatever moreFlags ask for.
func unshare(moreFlags int, hostname string) error {
	if err := unix.Unshare(moreFlags | unix.CLONE_FS | unix.CLONE_NEWUTS); err != nil || hostname == "" {
		return os.NewSyscallError("unshare", err)
	}
	return os.NewSyscallError("sethostname", unix.Sethostname([]byte(hostname[:min(len(hostname), hostnameBytes)])))
}

// join permanently moves the calling thread into an existing view. It needs no chroot, as the view's root is on top of the namespace's.
func (v *view) join(hostname string) error {
	if err := unshare(0, hostname); err != nil {
		return err
	}
	return os.NewSyscallError("setns", unix.Setns(v.namespace, unix.CLONE_NEWNS))
}

// enterView makes a view of a root, and moves the calling thread into it, after unshareMounts. masked are the paths to hide.
func enterView(r *root, masked []string) (*view, error) {
	if err := mountRoot(r, masked); err != nil {
		return nil, err
	}
	if err := unix.Chroot("."); err != nil {
		return nil, os.NewSyscallError("chroot", err)
	}
	namespace, err := unix.Open("/proc/thread-self/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("opening the mount namespace: %w", err)
	}
	top, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("open", err), unix.Close(namespace))
	}
	return &view{namespace: namespace, root: top}, nil
}

// mountRoot fills the root with its mounts, and leaves it as the thread's working directory.
func mountRoot(r *root, masked []string) error {
	var m mounter
	m.mount(r.dir, r.dir, "", unix.MS_BIND)
	// Without this, mounting the host's folder that holds the root would copy the root and all its mounts too.
	m.mount("", r.dir, "", unix.MS_UNBINDABLE)
	m.do("chdir", r.dir, func() error { return unix.Chdir(r.dir) })
	for _, path := range r.mounts {
		m.mountIfThere(path, "."+path, "", unix.MS_BIND|unix.MS_REC)
	}
	// Everything is read-only but the root's own folder and /proc. Devices can still be written to, but not added or removed.
	m.setReadOnly(".", unix.AT_RECURSIVE, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	m.setReadOnly(".", 0, unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
	m.setReadOnly("./proc", 0, unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
	m.mountIfThere("tmpfs", "./dev/shm", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV)
	for _, path := range masked {
		if info, err := os.Stat("." + path); err == nil && !info.IsDir() {
			m.mount("./dev/null", "."+path, "", unix.MS_BIND)
		} else {
			m.mountIfThere("tmpfs", "."+path, "tmpfs", unix.MS_RDONLY)
		}
	}
	// With the root on top of the namespace's own, the task does not count as chrooted and may make namespaces itself.
	m.mount("", ".", "", unix.MS_PRIVATE)
	m.mount(".", "/", "", unix.MS_MOVE)
	return m.err
}

// mounter makes a series of calls, and skips all those after the first failure.
type mounter struct{ err error }

func (m *mounter) do(op, path string, call func() error) {
	if m.err != nil {
		return
	}
	if err := call(); err != nil {
		m.err = &os.PathError{Op: op, Path: path, Err: err}
	}
}

func (m *mounter) mount(source, target, kind string, flags uintptr) {
	m.do("mount", target, func() error { return unix.Mount(source, target, kind, flags, "") })
}

// mountIfThere skips a path that has gone, or that the task could not reach either.
func (m *mounter) mountIfThere(source, target, kind string, flags uintptr) {
	if m.err != nil {
		return
	}
	m.mount(source, target, kind, flags)
	if errors.Is(m.err, unix.ENOENT) || errors.Is(m.err, unix.EACCES) {
		m.err = nil
	}
}

func (m *mounter) setReadOnly(path string, flags uint, change unix.MountAttr) {
	m.do("mount_setattr (Linux 5.12 or later)", path, func() error { return unix.MountSetattr(unix.AT_FDCWD, path, flags, &change) })
}

// open opens a file for reading. Links resolve as they did for the task.
func (v *view) open(path string) (*os.File, error) {
	if v == nil {
		return nil, os.ErrNotExist // The task never started.
	}
	how := &unix.OpenHow{Flags: uint64(driver.OutputFlags), Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	for tries := 1; ; tries++ {
		fd, err := unix.Openat2(v.root, path, how)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		// A mount or a rename anywhere on the machine makes the kernel ask for a retry, if a link has ".." in it.
		if (!errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR)) || tries == 1000 {
			return nil, err
		}
	}
}

func (v *view) close() {
	_ = unix.Close(v.root)
	_ = unix.Close(v.namespace)
}
