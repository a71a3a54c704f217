//go:build !linux

package oci

import (
	"errors"

	"github.com/weirflow/weir/client/driver"
)

// New reports that the driver does not work here.
func New(driver.Setup) (driver.Driver, error) {
	return nil, errors.New("it needs Linux; this system has the drivers docker and raw_exec")
}
