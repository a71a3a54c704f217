package network

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

// Each test has a network namespace of its own, which plays the host and all that lies outside it.
const (
	outside   = "192.0.2.1"
	linkLocal = "169.254.7.7"
	patience  = 20 * time.Second
)

// asBoth runs a test with the rights that the tests have, and again in a user namespace.
func asBoth(t *testing.T, test func(*testing.T, *Node)) {
	t.Parallel()
	for name, isolate := range map[string]func(*testing.T) bool{"plain": testenv.InOwnNetwork, "user": testenv.InOwnNetworkAsUser} {
		t.Run(name, func(t *testing.T) {
			if isolate(t) {
				if err := netlink.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "probe0"}, PeerName: "probe1"}); err != nil {
					testenv.Lacks(t, "veth pairs", err)
				}
				addHostAddresses(t)
				test(t, nodeIn(t, datadir.Slot{Root: t.TempDir()}))
			}
		})
	}
}

func addHostAddresses(t testing.TB) {
	for _, address := range []string{outside, linkLocal} {
		check(t, netlink.AddrAdd(got(netlink.LinkByName("lo"))(t), got(netlink.ParseAddr(address+"/32"))(t)))
	}
}

func nodeIn(t testing.TB, slot datadir.Slot) *Node {
	check(t, os.MkdirAll(slot.Run(), 0o700))
	check(t, os.WriteFile(slot.Lock(), nil, 0o600))
	n := NewNode(slot)
	n.resolvers.path = filepath.Join(slot.Root, "resolv.conf")
	return n
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// got fails the test for an error, and closes the value when the test ends.
func got[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		if closer, ok := any(value).(io.Closer); ok {
			t.Cleanup(func() { closer.Close() })
		}
		return value
	}
}

func open(t testing.TB, n *Node, workflow structs.WorkflowID) *Network {
	t.Helper()
	w := got(n.Open(workflow))(t)
	t.Cleanup(func() { check(t, w.Close(false)) })
	return w
}

// in calls f as a task of the network would, or on the host if that is nil.
func in[T any](w *Network, f func() (T, error)) (value T, err error) {
	if w == nil {
		return f()
	}
	err = onDisposableThread(func() (err error) {
		if err := w.Enter(); err != nil {
			return err
		}
		value, err = f()
		return err
	})
	return value, err
}

func dial(w *Network, network, address string) (net.Conn, error) {
	conn, err := in(w, func() (net.Conn, error) { return net.DialTimeout(network, address, patience) })
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(patience))
}

func listen(t testing.TB, w *Network, address string) net.Listener {
	t.Helper()
	return got(in(w, func() (net.Listener, error) { return net.Listen("tcp4", address) }))(t)
}

func serve(t testing.TB, w *Network, address string, handle func(*net.TCPConn)) {
	t.Helper()
	listener := listen(t, w, address)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn.(*net.TCPConn))
			}()
		}
	}()
}

// answer serves TCP and UDP. It replies to a message with its name and the message.
func answer(t testing.TB, w *Network, address, name string) {
	t.Helper()
	serve(t, w, address, func(conn *net.TCPConn) {
		message := make([]byte, 100)
		size, _ := conn.Read(message)
		_, _ = io.WriteString(conn, name+string(message[:size]))
	})
	socket := got(in(w, func() (net.PacketConn, error) { return net.ListenPacket("udp4", address) }))(t)
	go func() {
		for message := make([]byte, mtu); ; {
			size, from, err := socket.ReadFrom(message)
			if err != nil {
				return
			}
			_, _ = socket.WriteTo(append([]byte(name), message[:size]...), from)
		}
	}()
}

func exchange(conn net.Conn, message string) (string, error) {
	if _, err := io.WriteString(conn, message); err != nil {
		return "", err
	}
	reply := make([]byte, mtu)
	size, err := conn.Read(reply)
	return string(reply[:size]), err
}

// ask returns the name of whoever answers, or the text of the error.
func ask(w *Network, network, address string) string {
	conn, err := dial(w, network, address)
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	reply, err := exchange(conn, "?")
	if err != nil {
		return err.Error()
	}
	return reply
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never: %s", what)
		}
	}
}

func (n *Node) count() (all, idle int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.filling {
		return -1, -1
	}
	return len(n.all), len(n.idle)
}
