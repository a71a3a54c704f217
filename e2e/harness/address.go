package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

const (
	// The ports are below the kernel's ephemeral range, so that no outgoing connection takes one while its agent is down.
	firstPort, ports = 20000, 10000
	// A test claims a port by binding the UDP port this far below it. That also works against tests in other processes.
	claimOffset = ports
)

// ClosedAddress returns a loopback address on which nothing listens, and which no other test gets until this one has ended.
func ClosedAddress(t testing.TB) string {
	t.Helper()
	for range 100 {
		if port := firstPort + rand.N(ports); claim(t, port) {
			return loopback(port)
		}
	}
	t.Fatal("found no free port")
	return ""
}

// claim reports whether a port is free, and reserves it until the test ends.
func claim(t testing.TB, port int) bool {
	held, err := net.ListenPacket("udp", loopback(port-claimOffset))
	if err != nil {
		return false
	}
	t.Cleanup(func() { held.Close() })
	listener, err := net.Listen("tcp", loopback(port))
	return err == nil && listener.Close() == nil
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
