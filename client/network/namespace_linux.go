package network

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/structs"
)

// mtu is the size of the largest IPv4 packet, so nothing is ever fragmented, and a bulk transfer takes few system calls.
const mtu = 65535

// queueBytes is how much a task may have sent that the supervisor has not read yet. Packets beyond it are dropped.
const queueBytes = 4 << 20

// taskMAC is the hardware address of every task's eth0, and of all that it talks to. So no ARP is needed, and frames pass between tasks unchanged.
var taskMAC = net.HardwareAddr{0x02, 0, 0, 0, 0, 1}

// hub is a network namespace without addresses or routes, so the kernel does nothing with the packets that arrive in it.
type hub struct {
	file  *os.File
	links *netlink.Handle
	// made counts the links so far, which names the next.
	made int
}

func newHub() (*hub, error) {
	h := &hub{}
	err := onDisposableThread(func() (err error) {
		h.file, h.links, err = unshare()
		return err
	})
	if err != nil {
		return nil, err
	}
	return h, nil
}

// namespace is a network namespace that is ready for a task.
type namespace struct {
	address netip.Addr
	file    *os.File
	// links stays open because the kernel frees a netlink socket some time after it is closed, which would blur the count in sockets.
	links *netlink.Handle
	eth0  int
	// sockets and traffic are the kernel's counts, as files of /proc.
	sockets, traffic *os.File
	// packets is the packet socket on the far end of eth0.
	packets *os.File
	// sending counts the connections that have yet to pass on all that the task sent.
	sending atomic.Int64
	// published is set while it has a daemon.
	published atomic.Bool

	// The Node's mutex guards these. workflow is zero while the namespace is idle. reached is set once it has been dialled, or a packet has gone in or out.
	workflow         structs.WorkflowID
	reached, forHost bool
}

func newNamespace(h *hub, address netip.Addr) (*namespace, error) {
	ns := &namespace{address: address}
	if err := onDisposableThread(func() error { return ns.build(h) }); err != nil {
		ns.close()
		return nil, err
	}
	return ns, nil
}

// build leaves the calling thread in the hub.
func (ns *namespace) build(h *hub) (err error) {
	if ns.file, ns.links, err = unshare(); err != nil {
		return err
	}
	setSysctl("ipv4/ip_unprivileged_port_start", "0")
	setSysctl("ipv4/ping_group_range", mappedGroups())
	if ns.sockets, err = openCounts("sockstat"); err != nil {
		return err
	}
	if ns.traffic, err = openCounts("dev"); err != nil {
		return err
	}
	far, err := ns.addLink(h)
	if err != nil {
		return err
	}
	if err := enter(h.file); err != nil {
		return err
	}
	ns.packets, err = listenToLink(far)
	return err
}

// addLink brings up lo and eth0, and returns the index that the far end of eth0 has in the hub.
func (ns *namespace) addLink(h *hub) (far int, _ error) {
	// Indexes are chosen here, which saves asking for them. The low ones go to lo, and to the links that tunnel modules add to every namespace.
	const kernelsIndexes = 1000
	h.made++
	far = kernelsIndexes + h.made
	peer := &netlink.Veth{
		LinkAttrs: netlink.LinkAttrs{Index: far, Name: fmt.Sprint("task", far), MTU: mtu, NumTxQueues: 1, NumRxQueues: 1},
		PeerName:  "eth0", PeerHardwareAddr: taskMAC, PeerNamespace: netlink.NsFd(ns.file.Fd()),
	}
	// The far end comes up first. Then eth0 has a carrier at once, and does not drop the first packets.
	peer.Flags = net.FlagUp
	if err := h.links.LinkAdd(peer); err != nil {
		return 0, fmt.Errorf("adding a veth pair, which needs the kernel's veth module: %w", err)
	}
	eth0, err := ns.links.LinkByName("eth0")
	if err != nil {
		return 0, err
	}
	ns.eth0 = eth0.Attrs().Index
	own := &net.IPNet{IP: ns.address.AsSlice(), Mask: net.CIDRMask(Range.Bits(), 32)}
	return far, errors.Join(
		ns.links.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1}}),
		ns.links.LinkSetARPOff(eth0),
		// The kernel then splits a batch of datagrams itself. A TCP segment is as large as a batch already.
		ns.links.LinkSetGSOMaxSegs(eth0, 1),
		ns.links.AddrAdd(eth0, &netlink.Addr{IPNet: own}),
		ns.links.LinkSetUp(eth0),
		ns.links.RouteAdd(&netlink.Route{LinkIndex: ns.eth0, Gw: router.AsSlice()}),
	)
}

// unshare moves the calling thread to a new network namespace.
func unshare() (*os.File, *netlink.Handle, error) {
	err := unix.Unshare(unix.CLONE_NEWNET)
	if errors.Is(err, unix.ENOSPC) {
		return nil, nil, errors.New("this user has as many network namespaces as the sysctl user.max_net_namespaces allows")
	}
	if err != nil {
		return nil, nil, fmt.Errorf("making a network namespace: %w", err)
	}
	// Links with IPv6 send packets of their own accord. This spares lo, which exists already.
	setSysctl("ipv6/conf/default/disable_ipv6", "1")
	file, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return nil, nil, err
	}
	links, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, links, nil
}

// setSysctl changes a setting of the calling thread's namespace, if it can. Tasks run without it where /proc/sys is read-only, as in a container.
func setSysctl(name, value string) { _ = os.WriteFile("/proc/sys/net/"+name, []byte(value), 0) }

// mappedGroups is the lowest and the highest group of this user namespace, since the kernel takes no others as the ends of a range.
var mappedGroups = sync.OnceValue(func() string {
	const highest = 1<<31 - 1
	low, high := int64(highest), int64(0)
	text, _ := os.ReadFile("/proc/self/gid_map")
	for line := range strings.Lines(string(text)) {
		var first, outside, count int64
		if _, err := fmt.Sscan(line, &first, &outside, &count); err == nil {
			low, high = min(low, first), max(high, first+count-1)
		}
	}
	return fmt.Sprint(low, min(high, highest))
})

// openCounts opens a file that goes on describing the calling thread's namespace after the thread has ended.
func openCounts(name string) (*os.File, error) { return os.Open("/proc/thread-self/net/" + name) }

// listenToLink returns a packet socket that reads the IPv4 frames which arrive at a link, and writes frames to it.
func listenToLink(index int) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("making a packet socket: %w", err)
	}
	ipv4 := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_IP))
	err = errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_VNET_HDR, 1),
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_QDISC_BYPASS, 1),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, queueBytes),
		unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: ipv4, Ifindex: index}),
	)
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, queueBytes) // Only root may go beyond net.core.rmem_max.
	if err != nil {
		return nil, errors.Join(fmt.Errorf("setting up a packet socket: %w", err), unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "packets"), nil
}

// send gives the task one frame. Like any link, it drops a frame that it cannot deliver.
func (ns *namespace) send(parts ...[]byte) {
	_ = control(ns.packets, func(fd int) error {
		_, err := unix.Writev(fd, parts)
		return err
	})
}

// hasSockets reports whether there are any beside links. A socket outlives its process for as long as it has data to send.
func (ns *namespace) hasSockets() bool {
	return !bytes.HasPrefix(readCounts(ns.sockets), []byte("sockets: used 1\n"))
}

// isSending reports whether something that the task sent may still be on its way. The tests follow the way that it takes.
func (ns *namespace) isSending() bool {
	if ns.hasSockets() {
		return true
	}
	var unread int
	_ = control(ns.packets, func(fd int) (err error) {
		unread, err = unix.IoctlGetInt(fd, unix.SIOCINQ)
		return err
	})
	return unread > 0 || ns.sending.Load() > 0
}

// isUntouched reports whether no link has ever carried a packet, and no socket is left.
func (ns *namespace) isUntouched() bool {
	if ns.hasSockets() {
		return false
	}
	// Below two lines of headings, each line is a link's name and its counts.
	lines := slices.Collect(bytes.Lines(readCounts(ns.traffic)))
	return len(lines) > 2 && !slices.ContainsFunc(lines[2:], func(line []byte) bool {
		_, counts, _ := bytes.Cut(line, []byte(":"))
		return bytes.ContainsAny(counts, "123456789")
	})
}

// readCounts returns nothing if it cannot read the whole file.
func readCounts(file *os.File) []byte {
	text := make([]byte, 2048)
	n, _ := file.ReadAt(text, 0)
	if n == len(text) {
		return nil
	}
	return text[:n]
}

// within runs f on a thread in the namespace.
func (ns *namespace) within(f func() error) error {
	return onDisposableThread(func() error {
		if err := enter(ns.file); err != nil {
			return err
		}
		return f()
	})
}

// dial connects from inside the namespace. With no name to look up, a Dialer makes its socket on the calling goroutine.
func (ns *namespace) dial(ctx context.Context, dialer net.Dialer, network string, to netip.AddrPort) (conn net.Conn, err error) {
	err = ns.within(func() (err error) {
		conn, err = dialer.DialContext(ctx, network, to.String())
		return err
	})
	return conn, err
}

// close lets the kernel remove the namespace, and with it both ends of the link. Closing a packet socket takes some milliseconds.
func (ns *namespace) close() {
	if ns.links != nil {
		ns.links.Close()
	}
	for _, file := range []*os.File{ns.sockets, ns.traffic, ns.file, ns.packets} {
		file.Close()
	}
}

func enter(namespace *os.File) error {
	return control(namespace, func(fd int) error { return os.NewSyscallError("setns", unix.Setns(fd, unix.CLONE_NEWNET)) })
}

// control calls use with a descriptor that cannot be closed meanwhile.
func control(file syscall.Conn, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = use(int(fd)) }); closed != nil {
		return closed
	}
	return err
}

// onDisposableThread runs f on a thread that ends with it, since an ordinary user's thread cannot return to the host's network.
// The main thread cannot end, and stands for the whole process in /proc, so it is kept busy while another is found.
func onDisposableThread(f func() error) (err error) {
	var done sync.WaitGroup
	done.Go(func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			defer runtime.UnlockOSThread()
			err = onDisposableThread(f)
			return
		}
		err = panics.Catch(f)
	})
	done.Wait()
	return err
}
