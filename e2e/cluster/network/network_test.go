package network_test

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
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

// echoed is a connection to an echo server. heard has the first pieces that the server has read.
type echoed struct {
	net.Conn
	heard chan string
}

// listener notes what is written to it, while there is room.
type listener chan string

func (l listener) Write(data []byte) (int, error) {
	select {
	case l <- string(data):
	default:
	}
	return len(data), nil
}

// startEcho returns a network in which this process is the host "a", and a connection to an echo server on the host "b".
func startEcho(t *testing.T) (*network.Network, echoed) {
	if err := network.CanPartition(); err != nil {
		testenv.Lacks(t, "a way to partition the network", err)
	}
	n := network.New()
	t.Cleanup(n.Close)
	back, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { back.Close() })
	heard := make(listener, 2)
	go func() {
		if conn, err := back.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(conn, io.TeeReader(conn, heard))
		}
	}()
	front, err := n.Proxy("b", back.Addr().String())
	must(t, err)
	n.Attach("a", os.Getpid())
	conn, err := net.Dial("tcp", front)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, echo(conn, "hello", time.Minute))
	return n, echoed{conn, heard}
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

func TestAMutedHostStillHears(t *testing.T) {
	n, conn := startEcho(t)
	n.Mute("b", "a")
	if err := echo(conn, "heard", 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("across the cut: %v", err)
	}
	heard := <-conn.heard
	for heard != "heard" {
		heard = <-conn.heard
	}
	n.Heal()
	must(t, receive(conn, "heard", time.Minute))
}

func TestABadLinkDeliversEverythingLate(t *testing.T) {
	const least = 150 * time.Millisecond
	text := strings.Repeat("0123456789", 10_000)
	for name, quality := range map[string]network.Quality{"delay": {Delay: least / 2}, "throttle": {BitsPerSecond: 4e6}, "loss": {Loss: 1}} {
		n, conn := startEcho(t)
		n.Degrade(quality, "a", "b")
		began := time.Now()
		must(t, echo(conn, text, time.Minute))
		if took := time.Since(began); took < least {
			t.Errorf("under %s, an echo took only %s", name, took)
		}
	}
}

func TestABrittleLinkBreaksABusyConnection(t *testing.T) {
	n, conn := startEcho(t)
	n.Degrade(network.Quality{Breakage: 1}, "a", "b")
	if err := echo(conn, "lost", time.Minute); !errors.Is(err, io.EOF) {
		t.Fatalf("got %v", err)
	}
}

func TestDatagramsAreLostOnlyOnTheFaultyLink(t *testing.T) {
	loseDatagrams(t, func(n *network.Network) { n.Partition(network.Drop, "a", "c") })
	loseDatagrams(t, func(n *network.Network) { n.Degrade(network.Quality{Loss: 1}, "a", "c") })
	loseDatagrams(t, func(n *network.Network) { n.Mute("a", "c"); n.Mute("c", "b") })
}

// loseDatagrams requires that after the fault the host "c" hears "b", but not "a".
func loseDatagrams(t *testing.T, fault func(*network.Network)) {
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
	fault(n)
	for _, host := range []string{"a", "b"} {
		_, err := ports[host].WriteTo([]byte(host), fronts["c"])
		must(t, err)
	}
	must(t, receive(ports["c"], "b", time.Minute))
}
