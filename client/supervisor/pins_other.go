//go:build !linux

package supervisor

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Outside Linux an engine runs in a virtual machine, which no mount of the host's reaches.
func pinsReach(string) (root string, ok bool) { return "", false }

func mountPin(*os.File, string) error { return errors.ErrUnsupported }

func unmountPin(string) {}

// isShared reports whether other machines may write to a folder.
func isShared(dir string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) != nil || stat.Flags&unix.MNT_LOCAL == 0
}
