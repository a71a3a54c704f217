package sockowner

import (
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
)

func opened[T io.Closer](t testing.TB, asStranger bool, open func() (T, error)) T {
	t.Helper()
	if asStranger {
		plain := open
		open = func() (T, error) { return testenv.AsOtherUser(t, plain) }
	}
	socket, err := open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	return socket
}

func listen(t testing.TB, asStranger bool, address string) net.Listener {
	t.Helper()
	return opened(t, asStranger, func() (net.Listener, error) { return net.Listen("tcp", address) })
}

func dial(t testing.TB, asStranger bool, to net.Listener) *net.TCPConn {
	t.Helper()
	return opened(t, asStranger, func() (*net.TCPConn, error) { return net.DialTCP("tcp", nil, to.Addr().(*net.TCPAddr)) })
}

func expect(t *testing.T, what string, err error, refusal string) {
	t.Helper()
	if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
		t.Errorf("%s: got %v, want %q", what, err, refusal)
	}
}

func TestBothEndsKnowTheOthersUser(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		for user, refusal := range map[string]string{"own": "", "stranger": "belongs to user 65534"} {
			t.Run(address+"/"+user, func(t *testing.T) {
				probe, err := net.Listen("tcp", address)
				if err != nil {
					testenv.Lacks(t, address, err)
				}
				probe.Close()
				stranger := refusal != ""
				own := listen(t, false, address)
				dial(t, stranger, own)
				expect(t, "the dialer", CheckDialer(opened(t, false, own.Accept)), refusal)

				other := listen(t, stranger, address)
				conn := dial(t, false, other)
				expect(t, "the listener before it accepts", CheckListener(conn), refusal)
				opened(t, stranger, other.Accept)
				expect(t, "the listener after it accepts", CheckListener(conn), refusal)

				udp := opened(t, stranger, func() (net.PacketConn, error) { return net.ListenPacket("udp", other.Addr().String()) })
				expect(t, "the sender", CheckSender(udp.LocalAddr()), refusal)
				other.Close()
				if CheckSender(udp.LocalAddr()) == nil {
					t.Error("a sender passes without a listener")
				}
			})
		}
	}
}

func TestASenderCannotHideBehindAnothersListener(t *testing.T) {
	address := listen(t, false, "127.0.0.1:0").Addr().String()
	udp := opened(t, true, func() (net.PacketConn, error) { return net.ListenPacket("udp", address) })
	expect(t, "while its socket is open", CheckSender(udp.LocalAddr()), "belongs to user 65534")
	udp.Close()
	expect(t, "afterwards", CheckSender(udp.LocalAddr()), "no process")
}

func TestAnIPv6SocketIsFoundByItsMappedAddress(t *testing.T) {
	listener := listen(t, false, "127.0.0.1:0")
	fd, err := syscall.Socket(syscall.AF_INET6, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		testenv.Lacks(t, "IPv6", err)
	}
	defer syscall.Close(fd)
	to := addrPort(listener.Addr())
	if err := syscall.Connect(fd, &syscall.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}); err != nil {
		t.Fatal(err)
	}
	expect(t, "the dialer", CheckDialer(opened(t, false, listener.Accept)), "")
}

func TestADialerThatHasGoneIsNobody(t *testing.T) {
	listener := listen(t, false, "127.0.0.1:0")
	connect := func() (*net.TCPConn, net.Conn) { return dial(t, false, listener), opened(t, false, listener.Accept) }
	awaitEnd := func(conn net.Conn) { _, _ = conn.Read(make([]byte, 1)) }

	dialer, conn := connect()
	_ = dialer.CloseWrite()
	awaitEnd(conn)
	expect(t, "one that has only finished writing", CheckDialer(conn), "")
	dialer.Close()
	expect(t, "one that has closed", CheckDialer(conn), "no process")

	dialer, conn = connect()
	_ = dialer.SetLinger(0)
	dialer.Close()
	awaitEnd(conn)
	expect(t, "one that has reset", CheckDialer(conn), "no process")
	from := conn.RemoteAddr().(*net.TCPAddr)
	successor := listen(t, false, from.String())
	expect(t, "one whose port a listener has taken", CheckDialer(conn), "no process")
	successor.Close()
	opened(t, false, func() (*net.TCPConn, error) { return net.DialTCP("tcp", from, listener.Addr().(*net.TCPAddr)) })
	expect(t, "one whose addresses a new connection has taken", CheckDialer(conn), "no process")
}

// In a user namespace, every user that it does not map is shown as 65534.
func TestTheOverflowUserOfANamespaceCannotTell(t *testing.T) {
	const inside = "WEIR_TEST_REFUSAL"
	if refusal, ok := os.LookupEnv(inside); ok {
		expect(t, "the probe", Available(), refusal)
		return
	}
	for uid, refusal := range map[int]string{1000: "", int(overflowUID()): "outside this agent's user namespace"} {
		test := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$")
		test.Env = append(os.Environ(), inside+"="+refusal)
		test.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWUSER, UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Geteuid(), Size: 1}},
		}
		if printed, err := test.CombinedOutput(); test.Process == nil {
			testenv.Lacks(t, "a user namespace", err)
		} else if err != nil {
			t.Errorf("as user %d: %v\n%s", uid, err, printed)
		}
	}
}

func BenchmarkCheckDialer(b *testing.B) {
	for name, sockets := range map[string]int{"2 sockets": 2, "30,000 sockets": 30_000} {
		b.Run(name, func(b *testing.B) {
			listener := listen(b, false, "127.0.0.1:0")
			for range sockets/2 - 1 {
				dial(b, false, listener)
				// The kernel keeps a closed end for a minute, and it takes no file.
				opened(b, false, listener.Accept).Close()
			}
			dial(b, false, listener)
			conn := opened(b, false, listener.Accept)
			for b.Loop() {
				if err := CheckDialer(conn); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkAvailable(b *testing.B) {
	for b.Loop() {
		if err := Available(); err != nil {
			b.Fatal(err)
		}
	}
}
