package testenv

import (
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// InOwnNetwork is InOwnMounts with a new network namespace too, which has only a loopback.
func InOwnNetwork(t *testing.T) bool { return inOwnNetwork(t, os.Geteuid() != 0) }

// InOwnNetworkAsUser is InOwnNetwork with only the rights that a user namespace gives, even if the test runs as root.
func InOwnNetworkAsUser(t *testing.T) bool { return inOwnNetwork(t, true) }

func inOwnNetwork(t *testing.T, asUser bool) bool {
	attributes := &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET}
	if asUser {
		addUserNamespace(attributes)
	}
	if !inProcess(t, attributes) {
		return false
	}
	if err := RaiseLoopback(); err != nil {
		t.Fatal(err)
	}
	return true
}

// RaiseLoopback brings up lo, which is down in a new network namespace.
func RaiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
