package harness

import (
	"net/netip"
	"testing"
)

func TestAClosedAddressIsNotGivenOutAgain(t *testing.T) {
	port := int(netip.MustParseAddrPort(ClosedAddress(t)).Port())
	if claim(t, port) {
		t.Errorf("port %d has two owners", port)
	}
}
