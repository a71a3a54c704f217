package testenv

import (
	"errors"
	"os"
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
