package exec

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver/view"
)

// enterView makes a view of a root, and moves the calling thread into it, after view.Unshare. masked are the paths to hide.
func enterView(r *root, masked []string) (*view.View, error) {
	if err := mountRoot(r, masked); err != nil {
		return nil, err
	}
	if err := unix.Chroot("."); err != nil {
		return nil, os.NewSyscallError("chroot", err)
	}
	return view.Hold("/proc/thread-self/ns/mnt")
}

// mountRoot fills the root with its mounts, and leaves it as the thread's working directory.
func mountRoot(r *root, masked []string) error {
	var m view.Mounter
	m.Mount(r.dir, r.dir, "", unix.MS_BIND)
	// Without this, mounting the host's folder that holds the root would copy the root and all its mounts too.
	m.Mount("", r.dir, "", unix.MS_UNBINDABLE)
	m.Do("chdir", r.dir, func() error { return unix.Chdir(r.dir) })
	for _, path := range r.mounts {
		m.MountIfThere(path, "."+path, "", unix.MS_BIND|unix.MS_REC)
	}
	// Everything is read-only but the root's own folder and /proc. Devices can still be written to, but not added or removed.
	m.SetAttributes(".", unix.AT_RECURSIVE, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	m.SetAttributes(".", 0, unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
	m.SetAttributes("./proc", 0, unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
	m.MountIfThere("tmpfs", "./dev/shm", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV)
	for _, path := range masked {
		if info, err := os.Stat("." + path); err == nil && !info.IsDir() {
			m.Mount("./dev/null", "."+path, "", unix.MS_BIND)
		} else {
			m.MountIfThere("tmpfs", "."+path, "tmpfs", unix.MS_RDONLY)
		}
	}
	// With the root on top of the namespace's own, the task does not count as chrooted and may make namespaces itself.
	m.Mount("", ".", "", unix.MS_PRIVATE)
	m.Mount(".", "/", "", unix.MS_MOVE)
	return m.Err
}
