// Package network gives tasks network namespaces of their own. It needs no root and no device, and changes nothing on the host.
//
// A task's eth0 is one end of a veth pair. The other end lies in a namespace that only the supervisor enters, where a packet
// socket reads it. A packet for a task of the same workflow is passed on as it is. Any other TCP or UDP flow ends in the
// supervisor, which continues it from a socket of its own on the host.
//
// Start reading at Node. Only Linux has namespaces, and elsewhere Open fails.
package network

import (
	"math/rand/v2"
	"net/netip"
)

// Range holds the addresses of all tasks. It is part of the reserved block 240.0.0.0/4, so it hides no private or public network.
// It is so large that addresses can be drawn at random.
var Range = netip.MustParsePrefix("247.0.0.0/8")

const (
	// FilesPerNetwork is how many files a task's network keeps open by itself.
	FilesPerNetwork = 5
	// FlowShare divides the limit on open files, to give what the flows of all tasks may take together.
	FlowShare = 4
)

// router is where a task's default route leads.
var router = Range.Addr().Next()

// randomAddress leaves out 247.0.x.x, which has the router and the name servers, and the endings 0 and 255, which some programs refuse.
func randomAddress() netip.Addr {
	return netip.AddrFrom4([4]byte{Range.Addr().As4()[0], byte(1 + rand.N(255)), byte(rand.N(256)), byte(1 + rand.N(254))})
}
