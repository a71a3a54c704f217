package task

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// rootOfEngine returns the engine's root folder, if this process is root and the engine is one of this machine's processes.
func rootOfEngine(engine string) (root string, ok bool) {
	if os.Geteuid() != 0 {
		return "", false
	}
	pid, ok := pidOfEngine(engine)
	return fmt.Sprintf("/proc/%d/root", pid), ok
}

// pidOfEngine returns the process that listens at an engine's address, if that is one of this machine's.
func pidOfEngine(engine string) (pid int32, ok bool) {
	path, isSocket := strings.CutPrefix(engine, "unix://")
	if !isSocket {
		return 0, false
	}
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, false
	}
	defer unix.Close(socket)
	// The timeout is for an engine whose backlog is full.
	err = unix.SetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Sec: 5})
	if err == nil {
		err = unix.Connect(socket, &unix.SockaddrUnix{Name: path})
	}
	if err != nil {
		return 0, false
	}
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil || peer.Pid == 0 {
		return 0, false
	}
	return peer.Pid, true
}

// mountPin includes the mounts below the source, as an engine does.
func mountPin(source *os.File, point string) error {
	err := unix.Mount(fmt.Sprintf("/proc/self/fd/%d", source.Fd()), point, "", unix.MS_BIND|unix.MS_REC, "")
	if err == nil {
		err = isolatePin(point)
	}
	return os.NewSyscallError("mount", err)
}

// isolatePin keeps the unmounting of a pin from spreading to the host's own mounts below its source.
func isolatePin(point string) error { return unix.Mount("", point, "", unix.MS_SLAVE|unix.MS_REC, "") }

func unmountPin(point string) {
	// A supervisor may have died before it isolated the pin. Isolating fails where nothing is mounted.
	if err := isolatePin(point); err == nil {
		_ = unix.Unmount(point, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) // If it stays mounted, removing the point fails.
	}
}
