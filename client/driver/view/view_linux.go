package view

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
)

// hostnameBytes is the kernel's limit.
const hostnameBytes = 64

// View holds descriptors of a task's mount namespace and root. They keep its mounts alive, so that outputs can be read after it ends.
type View struct{ namespace, root int }

// Unshare permanently gives the calling thread a mount namespace and a host name of its own, and whatever moreFlags ask for.
func Unshare(hostname string, moreFlags int) error {
	if err := unshare(unix.CLONE_NEWNS|moreFlags, hostname); err != nil {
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

// Join permanently moves the calling thread into an existing view. It needs no chroot, as the view's root is on top of the namespace's.
func (v *View) Join(hostname string) error {
	if err := unshare(0, hostname); err != nil {
		return err
	}
	return os.NewSyscallError("setns", unix.Setns(v.namespace, unix.CLONE_NEWNS))
}

// Hold returns the view that the calling thread is in. The path is that of its mount namespace in /proc.
func Hold(namespacePath string) (*View, error) {
	namespace, err := unix.Open(namespacePath, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("opening the mount namespace: %w", err)
	}
	top, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("open", err), unix.Close(namespace))
	}
	return &View{namespace: namespace, root: top}, nil
}

// SetReadOnly makes the root read-only, but not the mounts in it.
func (v *View) SetReadOnly() error {
	return os.NewSyscallError("mount_setattr", setReadOnly(v.root, 0))
}

// Open opens a file for reading. Links resolve as they did for the task.
func (v *View) Open(path string) (*os.File, error) {
	if v == nil {
		return nil, os.ErrNotExist // The task never started.
	}
	return OpenIn(v.root, path)
}

// OpenIn opens a file for reading as if the folder were the root.
func OpenIn(root int, path string) (*os.File, error) {
	how := &unix.OpenHow{Flags: uint64(driver.OutputFlags), Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	for tries := 1; ; tries++ {
		fd, err := unix.Openat2(root, path, how)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		// A mount or a rename anywhere on the machine makes the kernel ask for a retry, if a link has ".." in it.
		if (!errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR)) || tries == 1000 {
			return nil, err
		}
	}
}

// Close lets the mounts go. It does nothing to a nil View.
func (v *View) Close() {
	if v == nil {
		return
	}
	_ = unix.Close(v.root)
	_ = unix.Close(v.namespace)
}
