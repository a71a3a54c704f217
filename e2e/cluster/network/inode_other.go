//go:build !linux

package network

import (
	"errors"
	"net"
)

func inodeOf(_, _ net.Addr) (uint32, error) { return 0, errors.ErrUnsupported }
