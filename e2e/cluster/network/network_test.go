package network_test

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/weirflow/weir/e2e/cluster/network"
	"github.com/weirflow/weir/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startEcho returns a network in which this process is the host "a", and a connection to an echo server on the host "b".
func startEcho(t *testing.T) (*network.Network, net.Conn) {
	if err := network.CanPartition(); err != nil {
		testenv.Lacks(t, "a way to partition the network", err)
	}
	n := network.New()
	t.Cleanup(n.Close)
	back, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { back.Close() })
	go func() {
		if conn, err := back.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(conn, conn)
		}
	}()
	front, err := n.Proxy("b", back.Addr().String())
	must(t, err)
	n.Attach("a", os.Getpid())
	conn, err := net.Dial("tcp", front)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, echo(conn, "hello", time.Minute))
	return n, conn
}

func echo(conn net.Conn, text string, timeout time.Duration) error {
	if _, err := conn.Write([]byte(text)); err != nil {
		return err
	}
	return receive(conn, text, timeout)
}

func receive(conn net.Conn, text string, timeout time.Duration) error {
	got := make([]byte, len(text))
	if err := conn.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	if _, err := io.ReadFull(conn, got); err != nil || string(got) == text {
		return err
	}
	return errors.New("received " + string(got))
}

func TestADroppedConnectionStandsStillUntilItIsHealed(t *testing.T) {
	n, conn := startEcho(t)
	n.Partition(network.Drop, "b", "c")
	must(t, echo(conn, "another's cut", time.Minute))
	n.Partition(network.Drop, "b", "a")
	if err := echo(conn, "held", 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("across the cut: %v", err)
	}
	n.Heal()
	must(t, receive(conn, "held", time.Minute))
}

func TestAResetBreaksAnIdleConnection(t *testing.T) {
	n, conn := startEcho(t)
	n.Partition(network.Reset, "a", "b")
	if err := receive(conn, "?", time.Minute); !errors.Is(err, io.EOF) {
		t.Fatalf("got %v", err)
	}
}

func TestDatagramsAreLostOnlyOnTheCutLink(t *testing.T) {
	n := network.New()
	defer n.Close()
	ports, fronts := map[string]*net.UDPConn{}, map[string]net.Addr{}
	for _, host := range []string{"a", "b", "c"} {
		port, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		must(t, err)
		defer port.Close()
		front, err := n.Proxy(host, port.LocalAddr().String())
		must(t, err)
		ports[host], fronts[host] = port, net.UDPAddrFromAddrPort(netip.MustParseAddrPort(front))
	}
	n.Partition(network.Drop, "a", "c")
	for _, host := range []string{"a", "b"} {
		_, err := ports[host].WriteTo([]byte(host), fronts["c"])
		must(t, err)
	}
	must(t, receive(ports["c"], "b", time.Minute))
}
