package testenv

import (
	"os"
	"syscall"
	"testing"
)

// InOwnMounts is InOwnProcess with a new mount namespace, in which even an ordinary user may mount.
func InOwnMounts(t *testing.T) bool {
	attributes := &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if os.Geteuid() != 0 {
		addUserNamespace(attributes)
	}
	return inProcess(t, attributes)
}

// addUserNamespace makes this process's user the root of a new user namespace.
func addUserNamespace(attributes *syscall.SysProcAttr) {
	attributes.Cloneflags = syscall.CLONE_NEWUSER
	attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	attributes.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
}

// MountDisk mounts an empty file system with a size such as "4m" on dir, until the test ends.
func MountDisk(t testing.TB, dir, size string) {
	t.Helper()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+size); err != nil {
		Lacks(t, "permission to mount", err)
	}
	t.Cleanup(func() {
		if err := syscall.Unmount(dir, syscall.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
}
