//go:build !linux

package process

import (
	"errors"
	"os"
	"syscall"
)

// CanRestrict says whether this system honours NoNew and Dropped.
const CanRestrict = false

func (p Privileges) restrictThread() error {
	if p.Restricts() {
		return errors.New("restricting a task's privileges needs Linux")
	}
	return nil
}

func attributes(user *syscall.Credential, _ *os.File) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Credential: user}
}
