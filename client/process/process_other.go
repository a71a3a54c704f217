//go:build !linux

package process

import (
	"errors"
	"os"
	"syscall"
)

// Outside Linux orphans go to init, so a tree is its process group and the descendants of its main process.

func becomeSubreaper() error     { return nil }
func withholdCapabilities()      {}
func adoptedChildren() []int     { return nil }
func environmentOf(int) []string { return nil }
func childrenOf(pid int) []int   { return scanChildren(pid) }

// BootID is empty, as only Linux has one. Other systems give start times by the wall clock, so those differ after a restart.
func BootID() string { return "" }

// CanRestrict says whether this system honours NoNew and Dropped.
const CanRestrict = false

func (p Privileges) restrictThread() error {
	if p.Restricts() {
		return errors.New("restricting a task's privileges needs Linux")
	}
	return nil
}

func startIn(*os.File, *syscall.SysProcAttr) {}

// tether does nothing outside Linux, where a dead reaper's trees live until KillAbandoned.
type tether struct{}

func newTether(int) (tether, error) { return tether{}, nil }

func (tether) release() {}
