//go:build !linux

package exec

import (
	"errors"
	"syscall"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/process"
)

// New reports that the driver does not work here.
func New(_ string, _ *process.Reaper) (driver.Driver, error) {
	return nil, errors.New("it needs Linux; this system has the drivers docker and raw_exec")
}

// UserNamespace returns nil: there is no such thing here.
func UserNamespace() *syscall.SysProcAttr { return nil }
