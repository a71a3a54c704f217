package network

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/checksum"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"github.com/weirflow/weir/internal/sockowner"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs/limits"
)

const refused = "connection refused"

// expect asks over TCP and over UDP.
func expect(t *testing.T, w *Network, address, want string) {
	t.Helper()
	for _, network := range []string{"tcp", "udp"} {
		if reply := ask(w, network, address); !strings.HasSuffix(reply, want) {
			t.Errorf("%s to %s: got %q, want %q", network, address, reply, want)
		}
	}
}

func TestATaskReachesOutButNotTheHostsPrivateAddresses(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		w := open(t, n, 1)
		answer(t, nil, ":80", "host")
		expect(t, nil, linkLocal+":80", "host?")
		expect(t, w, outside+":80", "host?")
		for _, address := range []string{outside + ":81", "127.0.0.1:80", linkLocal + ":80", "0.0.0.1:80", "247.0.0.1:80"} {
			expect(t, w, address, refused)
		}
		if _, err := dial(w, "tcp", outside+":81"); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("the connect itself must fail: got %v", err)
		}

		// A task with NET_ADMIN can send the loopback's addresses out of eth0.
		check(t, w.ns.within(w.ns.routeLoopbackOut))
		if reply := ask(w, "tcp", "127.0.0.1:80"); !strings.HasSuffix(reply, refused) {
			t.Errorf("by way of eth0: got %q", reply)
		}
	})
}

func TestCloudsCredentialServersAreRuledOut(t *testing.T) {
	for address, want := range map[string]bool{"169.254.169.254": false, "100.100.100.200": false, "168.63.129.16": false, "100.100.100.100": true, "10.0.0.1": true} {
		if may := mayReach(netip.MustParseAddr(address)); may != want {
			t.Errorf("%s: got %v", address, may)
		}
	}
}

func TestATaskDoesNotPassForTheAgentsUser(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		listener := listen(t, nil, ":80")
		forHost := got(n.OpenForHost(1))(t)
		for w, want := range map[*Network]error{nil: nil, forHost: nil, open(t, n, 1): sockowner.ErrNobody} {
			got(dial(w, "tcp", outside+":80"))(t)
			if err := sockowner.CheckDialer(got(listener.Accept())(t)); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	})
}

func TestStreamsArriveWholeAndHalfClose(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		serve(t, nil, ":80", func(conn *net.TCPConn) {
			all, _ := io.ReadAll(conn)
			_, _ = conn.Write(all)
		})
		w, sent := open(t, n, 1), make([]byte, 5<<20+1)
		rand.Read(sent)
		var streams sync.WaitGroup
		for range 4 {
			conn := got(dial(w, "tcp", outside+":80"))(t).(*net.TCPConn)
			streams.Go(func() {
				_, err := conn.Write(sent)
				err = errors.Join(err, conn.CloseWrite())
				if back, readErr := io.ReadAll(conn); err != nil || readErr != nil || !bytes.Equal(back, sent) {
					t.Errorf("got %d of %d bytes: %v, %v", len(back), len(sent), err, readErr)
				}
			})
		}
		streams.Wait()

		// The far end may be the first to finish.
		listener := listen(t, nil, ":81")
		conn := got(dial(w, "tcp", outside+":81"))(t)
		far := got(listener.Accept())(t).(*net.TCPConn)
		check(t, far.CloseWrite())
		got(io.ReadAll(conn))(t)
		go func() {
			defer conn.Close()
			_, _ = conn.Write(slices.Concat(sent, sent)) // The reader notices.
		}()
		// Small reads keep every buffer on the way full until the connection has ended.
		late, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{far}, make([]byte, 128))
		if err != nil || int(late) != 2*len(sent) {
			t.Errorf("got %d of %d bytes: %v", late, 2*len(sent), err)
		}
	})
}

func TestAResetIsNeverTakenForTheEnd(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		w, listener := open(t, n, 1), listen(t, nil, ":80")
		for breaker := range 2 {
			ends := [2]net.Conn{got(dial(w, "tcp", outside+":80"))(t), got(listener.Accept())(t)}
			got(io.WriteString(ends[breaker], "part"))(t)
			got(io.ReadFull(ends[1-breaker], make([]byte, 4)))(t)
			check(t, ends[breaker].(*net.TCPConn).SetLinger(0))
			ends[breaker].Close()
			if _, err := io.ReadAll(ends[1-breaker]); !errors.Is(err, syscall.ECONNRESET) {
				t.Errorf("end %d broke off, and the other got %v", breaker, err)
			}
		}
	})
}

// A socket reports a reset once, and then reads as ended. Here the relay is blocked in a write too, which may be the one to hear of it.
func TestAResetDuringAWriteIsNeverTakenForTheEnd(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		w, listener, flood := open(t, n, 1), listen(t, nil, ":80"), make([]byte, 32<<20)
		for round := range 10 {
			ends := [2]net.Conn{got(dial(w, "tcp", outside+":80"))(t), got(listener.Accept())(t)}
			breaker, other := ends[round%2], ends[1-round%2]
			check(t, other.SetWriteDeadline(time.Now().Add(30*time.Millisecond)))
			if _, err := other.Write(flood); !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatalf("the buffers did not fill: %v", err)
			}
			check(t, errors.Join(breaker.(*net.TCPConn).SetLinger(0), breaker.Close()))
			if _, err := io.ReadAll(other); !errors.Is(err, syscall.ECONNRESET) {
				t.Errorf("end %d broke off, and the other got %v", round%2, err)
			}
		}
	})
}

func TestAnUploadReachesAReaderThatComesAfterTheNetworkIsGone(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		// This is more than the reader's socket holds, and less than the supervisor's does.
		const size = 400 << 10
		w, listener := open(t, n, 1), listen(t, nil, ":80")
		conn := got(dial(w, "tcp", outside+":80"))(t)
		got(conn.Write(make([]byte, size)))(t)
		check(t, errors.Join(conn.Close(), w.Close(true)))
		n.Drain()
		if w.ns.sending.Load() != 0 {
			t.Error("Drain returned before all was passed on")
		}
		eventually(t, "the supervisor has closed the connection", func() bool { return n.files().TryAcquire(shareOfFiles()) })
		if count, err := io.Copy(io.Discard, got(listener.Accept())(t)); count != size || err != nil {
			t.Errorf("got %d of %d bytes: %v", count, size, err)
		}
	})
}

func TestWhatATaskSentOutlivesIt(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		const size = 1 << 20
		daemon := open(t, n, 1)
		for server, address := range map[*Network]string{nil: outside + ":80", daemon: daemon.Address().String() + ":80"} {
			w, listener := open(t, n, 1), listen(t, server, ":80")
			socket := got(in(server, func() (net.PacketConn, error) { return net.ListenPacket("udp4", ":80") }))(t)
			stream, datagram := got(dial(w, "tcp", address))(t), got(dial(w, "udp", address))(t)
			got(stream.Write(make([]byte, size)))(t)
			got(datagram.Write([]byte("last")))(t)
			check(t, errors.Join(stream.Close(), datagram.Close(), w.Close(true)))

			if count := got(io.Copy(io.Discard, got(listener.Accept())(t)))(t); count != size {
				t.Errorf("%s got %d bytes", address, count)
			}
			check(t, socket.SetDeadline(time.Now().Add(patience)))
			if count, _, err := socket.ReadFrom(make([]byte, 10)); count != len("last") {
				t.Errorf("%s got no datagram: %v", address, err)
			}
		}
	})
}

func TestDatagramsKeepTheirBounds(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		answer(t, nil, ":80", "")
		conn := got(dial(open(t, n, 1), "udp", outside+":80"))(t)
		for _, size := range []int{1, 1500, mtu - header.IPv4MinimumSize - header.UDPMinimumSize} {
			if reply := got(exchange(conn, strings.Repeat("x", size)))(t); len(reply) != size {
				t.Errorf("got %d bytes for %d", len(reply), size)
			}
		}
		// QUIC's libraries send a batch in one write.
		check(t, control(conn.(syscall.Conn), func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_UDP, unix.UDP_SEGMENT, 3) }))
		if reply := got(exchange(conn, "onetwo"))(t); reply != "one" {
			t.Errorf("the first of a batch is %q", reply)
		}
	})
}

func TestAFlowSurvivesASmallerMTUOnTheWay(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		w, server := open(t, n, 1), got(net.ListenPacket("udp4", ":80"))(t)
		conn := got(dial(w, "udp", outside+":80"))(t)
		got(conn.Write([]byte("x")))(t)
		_, from, err := server.ReadFrom(make([]byte, 1))
		check(t, err)

		// This is what a VPN's router says of a datagram that is too large for it.
		quoted := header.IPv4(make([]byte, header.IPv4MinimumSize+header.UDPMinimumSize))
		host := tcpip.AddrFrom4(netip.MustParseAddr(outside).As4())
		quoted.Encode(&header.IPv4Fields{TotalLength: 1500, Protocol: unix.IPPROTO_UDP, SrcAddr: host, DstAddr: host})
		header.UDP(quoted[header.IPv4MinimumSize:]).Encode(&header.UDPFields{SrcPort: uint16(from.(*net.UDPAddr).Port), DstPort: 80})
		message := header.ICMPv4(append(make([]byte, header.ICMPv4MinimumSize), quoted...))
		message.SetType(header.ICMPv4DstUnreachable)
		message.SetCode(header.ICMPv4FragmentationNeeded)
		message.SetMTU(1280)
		message.SetChecksum(^checksum.Checksum(message, 0))
		got(got(net.Dial("ip4:icmp", outside))(t).Write(message))(t)

		got(server.WriteTo([]byte("reply"), from))(t)
		reply := make([]byte, 10)
		if size, err := conn.Read(reply); string(reply[:size]) != "reply" {
			t.Errorf("got %q: %v", reply[:size], err)
		}
	})
}

func TestALookupHoldsAPortOfTheHostOnlyUntilItIsAnswered(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		server := got(net.ListenPacket("udp4", "127.0.0.1:53"))(t)
		conn := got(dial(open(t, n, 1), "udp", "247.0.0.1:53"))(t)
		// The second lookup uses the same socket, as a long-lived resolver does.
		for range 2 {
			// The C libraries send both questions before they read an answer.
			var askers []net.Addr
			for _, question := range []string{"A", "AAAA"} {
				got(io.WriteString(conn, question))(t)
				_, from, err := server.ReadFrom(make([]byte, 10))
				check(t, err)
				askers = append(askers, from)
			}
			for _, asker := range askers {
				got(server.WriteTo([]byte("answer"), asker))(t)
				got(conn.Read(make([]byte, 10)))(t)
			}
			eventually(t, "the flow has ended", func() bool { return n.files().TryAcquire(shareOfFiles()) })
			n.files().Release(shareOfFiles())
		}
	})
}

func TestBroadcastsAreNotCarried(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		lan := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "lan", Flags: net.FlagUp}, PeerName: "switch"}
		check(t, netlink.LinkAdd(lan))
		check(t, netlink.LinkSetUp(got(netlink.LinkByName("switch"))(t)))
		check(t, netlink.AddrAdd(lan, got(netlink.ParseAddr("198.51.100.1/24"))(t)))
		answer(t, nil, ":80", "host")
		if reply := ask(open(t, n, 1), "udp", "198.51.100.255:80"); !strings.HasSuffix(reply, refused) {
			t.Errorf("got %q", reply)
		}
	})
}

func TestDNSReachesTheHostsServersWhereverTheyAre(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		w := open(t, n, 1)
		answer(t, nil, "127.0.0.1:53", "default")
		answer(t, nil, "127.0.0.53:53", "stub")
		answer(t, nil, "127.0.0.53:80", "not DNS")
		answer(t, nil, linkLocal+":53", "cloud")
		if conf := w.ResolvConf(); conf != "nameserver 247.0.0.1\n" {
			t.Errorf("without a file: got %q", conf)
		}
		expect(t, w, "247.0.0.1:53", "default?")

		check(t, os.WriteFile(n.resolvers.path, []byte("# nameserver 192.0.2.9\nnameserver 127.0.0.53\nsearch  a.test b.test\nnameserver bad\n"+
			"nameserver "+linkLocal+"\nnameserver 127.0.0.54\nnameserver 127.0.0.1\noptions edns0 ndots:2"), 0o600))
		const want = "nameserver 247.0.0.1\nnameserver 247.0.0.2\nnameserver 247.0.0.3\nsearch a.test b.test\noptions edns0 ndots:2\n"
		if conf := w.ResolvConf(); conf != want {
			t.Errorf("got %q", conf)
		}
		for address, want := range map[string]string{
			"247.0.0.1:53": "stub?", "247.0.0.2:53": "cloud?", "247.0.0.3:53": refused, "247.0.0.4:53": refused, "247.0.0.1:80": refused, linkLocal + ":53": refused,
		} {
			expect(t, w, address, want)
		}
	})
}

func TestAConnectionBeyondALimitWaitsForRoom(t *testing.T) {
	testenv.Slow(t)
	asBoth(t, func(t *testing.T, n *Node) {
		// The test has a process to itself.
		limits.TaskConnections.Max = 2
		n.files = sync.OnceValue(func() *semaphore.Weighted { return semaphore.NewWeighted(3) })
		answer(t, nil, ":80", "host")
		w, other := open(t, n, 1), open(t, n, 2)
		waits := func(w *Network) {
			t.Helper()
			_, err := in(w, func() (net.Conn, error) { return net.DialTimeout("tcp", outside+":80", 100*time.Millisecond) })
			if failure, ok := errors.AsType[net.Error](err); !ok || !failure.Timeout() {
				t.Errorf("got %v, want no answer", err)
			}
		}
		first := got(dial(w, "tcp", outside+":80"))(t)
		got(dial(w, "tcp", outside+":80"))(t)
		waits(w)
		got(dial(other, "tcp", outside+":80"))(t)
		waits(other)
		first.Close()
		if reply := ask(w, "tcp", outside+":80"); reply != "host?" {
			t.Errorf("once there is room: got %q", reply)
		}
	})
}

func TestANewUDPFlowReplacesTheLongestIdle(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		limits.TaskUDPFlows.Max = 2 // The test has a process to itself.
		w, socket := open(t, n, 1), got(net.ListenPacket("udp4", ":80"))(t)
		var conns [3]net.Conn
		for i := range conns {
			conns[i] = got(dial(w, "udp", outside+":80"))(t)
		}
		// A flow is known by the socket that continues it.
		socketOf := func(i int) string {
			got(conns[i].Write([]byte("x")))(t)
			_, from, err := socket.ReadFrom(make([]byte, 1))
			check(t, err)
			return from.String()
		}
		first, second := socketOf(0), socketOf(1)
		if socketOf(0) != first {
			t.Error("a flow ended within the limit")
		}
		socketOf(2)
		if socketOf(0) != first {
			t.Error("the flow that was used last ended")
		}
		eventually(t, "the idle flow's port is free", func() bool {
			free, err := net.ListenPacket("udp4", second)
			return err == nil && free.Close() == nil
		})
	})
}

func TestLowPortsAndPingNeedNoPrivilege(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		w, peer := open(t, n, 1), open(t, n, 1)
		start := got(in(w, func() ([]byte, error) { return os.ReadFile("/proc/sys/net/ipv4/ip_unprivileged_port_start") }))(t)
		if string(start) != "0\n" {
			t.Errorf("unprivileged ports start at %s", start)
		}
		for to, want := range map[netip.Addr]error{peer.Address(): nil, netip.MustParseAddr(outside): syscall.EHOSTUNREACH} {
			fd := got(in(w, func() (int, error) { return unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, unix.IPPROTO_ICMP) }))(t)
			check(t, unix.Connect(fd, &unix.SockaddrInet4{Addr: to.As4()}))
			conn := got(net.FileConn(got(os.NewFile(uintptr(fd), "ping"), nil)(t)))(t)
			check(t, conn.SetDeadline(time.Now().Add(patience)))
			if _, err := exchange(conn, "\x08\x00\x00\x00\x00\x00\x00\x01"); !errors.Is(err, want) {
				t.Errorf("pinging %s: got %v, want %v", to, err, want)
			}
		}
	})
}

func TestMalformedPacketsAreDropped(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		w := open(t, n, 1)
		socket := got(net.ListenPacket("udp4", ":80"))(t)
		g := n.newGateway(t.Context(), w.ns)
		frame := func(change func(header.IPv4)) []byte {
			datagram := header.UDP(make([]byte, header.UDPMinimumSize+1))
			datagram.Encode(&header.UDPFields{SrcPort: 1, DstPort: 80, Length: uint16(len(datagram))})
			packet := append(g.headerFrom(netip.MustParseAddr(outside), header.UDPProtocolNumber, len(datagram)), datagram...)
			from, to := packet.DestinationAddress(), packet.SourceAddress()
			packet.SetSourceAddress(from)
			packet.SetDestinationAddress(to)
			change(packet)
			return append(bytes.Clone(plainPrefix), packet...)
		}
		whole := frame(func(packet header.IPv4) { packet[len(packet)-1] = '!' })
		for size := range whole {
			g.route(whole[:size])
		}
		g.route(frame(func(packet header.IPv4) { packet.SetSourceAddress(packet.DestinationAddress()) }))
		g.route(frame(func(packet header.IPv4) { packet.SetFlagsFragmentOffset(0, 8) }))
		g.route(frame(func(packet header.IPv4) { packet.SetTotalLength(header.IPv4MinimumSize + 1) }))
		g.route(frame(func(packet header.IPv4) { header.UDP(packet.Payload()).SetLength(mtu) }))
		g.route(whole)
		first := make([]byte, 10)
		if size, _, err := socket.ReadFrom(first); string(first[:size]) != "!" {
			t.Errorf("%q arrived first: %v", first[:size], err)
		}
	})
}
