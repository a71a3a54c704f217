//go:build !linux

package userns

import (
	"errors"
	"os/exec"
	"syscall"

	"github.com/moby/sys/user"
)

// IsNeeded is false, since only Linux has user namespaces.
func IsNeeded() bool { return false }

// Start always fails.
func Start(*exec.Cmd) error { return errors.ErrUnsupported }

func jobAttributes() *syscall.SysProcAttr { return nil }

// Mapping is empty.
func Mapping() user.IdentityMapping { return user.IdentityMapping{} }
