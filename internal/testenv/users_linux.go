package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// OtherUser is the ID of a user that is neither root nor the test's own.
const OtherUser = 65534

// NeedsRoot calls Lacks unless the test runs as root, which it needs to act as another user.
func NeedsRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Lacks(t, "root, to act as another user", errors.ErrUnsupported)
	}
}

// AsOtherUser calls f on a thread whose files and sockets belong to OtherUser. Goroutines that f starts are not affected.
func AsOtherUser[T any](t testing.TB, f func() (T, error)) (result T, err error) {
	t.Helper()
	NeedsRoot(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Setfsuid(OtherUser); err != nil {
		t.Fatal(err)
	}
	defer unix.Setfsuid(0) //nolint:errcheck // root may always switch back
	return f()
}

// GiveSubordinateIDs gives OtherUser count subordinate IDs, in the processes that the calling goroutine starts from now on.
// It takes the thread, and gives that a mount namespace of its own.
func GiveSubordinateIDs(t testing.TB, first, count int) {
	t.Helper()
	NeedsRoot(t)
	if _, err := exec.LookPath("newuidmap"); err != nil {
		Lacks(t, "newuidmap", err)
	}
	var text []byte
	if count > 0 {
		text = fmt.Appendf(nil, "%d:%d:%d\n", OtherUser, first, count)
	}
	ranges := t.TempDir() + "/ranges"
	if err := os.WriteFile(ranges, text, 0o644); err != nil {
		t.Fatal(err)
	}
	TakeThread(t)
	err := unix.Unshare(unix.CLONE_NEWNS)
	if err == nil {
		err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	}
	for _, file := range []string{"/etc/subuid", "/etc/subgid"} {
		if err == nil {
			err = unix.Mount(ranges, file, "", unix.MS_BIND, "")
		}
		if err != nil {
			Lacks(t, "permission to mount on "+file, err)
		}
		t.Cleanup(func() { _ = unix.Unmount(file, unix.MNT_DETACH) }) // If this fails, so does the removal of the folder.
	}
}
