package supervisor

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// pinsReach returns the engine's root folder, if this process is root and the engine is one of this machine's processes.
func pinsReach(engine string) (root string, ok bool) {
	path, isSocket := strings.CutPrefix(engine, "unix://")
	if !isSocket || os.Geteuid() != 0 {
		return "", false
	}
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return "", false
	}
	defer unix.Close(socket)
	// The time-out is for an engine whose backlog is full.
	if unix.SetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Sec: 5}) != nil || unix.Connect(socket, &unix.SockaddrUnix{Name: path}) != nil {
		return "", false
	}
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil || peer.Pid == 0 {
		return "", false
	}
	return fmt.Sprintf("/proc/%d/root", peer.Pid), true
}

func mountPin(source *os.File, point string) error {
	return os.NewSyscallError("mount", unix.Mount(fmt.Sprintf("/proc/self/fd/%d", source.Fd()), point, "", unix.MS_BIND, ""))
}

func unmountPin(point string) {
	_ = unix.Unmount(point, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) // one that stays fails the point's removal
}
