package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
)

// The ports lie below those that the kernel hands out, so that no connection takes one while its agent is down.
const firstPort, ports = 20000, 12000

var given sync.Map

// ClosedAddress returns a loopback address on which nothing listens, and never the same one twice.
func ClosedAddress(t testing.TB) string {
	t.Helper()
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+rand.N(ports))
		if _, taken := given.LoadOrStore(address, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
	t.Fatal("found no free port")
	return ""
}
