//go:build !linux && !darwin

package sockowner

import (
	"errors"
	"net/netip"
)

func find(uint8, netip.AddrPort, netip.AddrPort) (Socket, error) {
	return Socket{}, errors.ErrUnsupported
}

func isUnmapped(uint32) bool { return false }
