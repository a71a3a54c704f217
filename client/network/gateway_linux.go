package network

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sys/unix"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/checksum"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/internal/sockowner"
	"github.com/weirflow/weir/structs"
)

// A frame is a virtio_net_hdr, an Ethernet header and an IPv4 packet. The first lets a frame go without a checksum.
const (
	virtioBytes = 10
	prefixBytes = virtioBytes + header.EthernetMinimumSize
	frameBytes  = prefixBytes + mtu
)

var (
	// plainPrefix is for a packet whose checksums are right, and tcpPrefix for a TCP segment that has none.
	plainPrefix = prefix(0, 0, 0)
	tcpPrefix   = prefix(unix.VIRTIO_NET_HDR_F_NEEDS_CSUM, header.EthernetMinimumSize+header.IPv4MinimumSize, header.TCPChecksumOffset)

	buffers = sync.Pool{New: func() any { return new([frameBytes]byte) }}
)

func prefix(flags byte, checksumStart, checksumOffset uint16) []byte {
	virtio := []byte{flags, unix.VIRTIO_NET_HDR_GSO_NONE}
	// The first is how much of the frame the kernel keeps in one piece. It must cover the headers, and the rest is cheaper in pages.
	for _, field := range []uint16{checksumStart + checksumOffset + 2, 0, checksumStart, checksumOffset} {
		virtio = binary.NativeEndian.AppendUint16(virtio, field)
	}
	return binary.BigEndian.AppendUint16(slices.Concat(virtio, taskMAC, taskMAC), unix.ETH_P_IP)
}

// gateway handles what one task sends out of its namespace. It is made for the task's first packet.
type gateway struct {
	node     *Node
	ns       *namespace
	workflow structs.WorkflowID
	// forHost is set for a task that would otherwise be on the host's network, and so may reach all that the host does.
	forHost bool
	// ctx ends with the namespace, and all flows with it.
	ctx context.Context

	// tcp is nil until the first TCP segment.
	tcp    *tcpRelay
	udp    udpRelay
	warned sync.Once
}

// serve handles a namespace's packets until it is closed.
func (n *Node) serve(ns *namespace) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	buffer := buffers.Get().(*[frameBytes]byte)
	defer buffers.Put(buffer)
	var g *gateway
	for {
		size, err := ns.packets.Read(buffer[:])
		if errors.As(err, new(syscall.Errno)) {
			continue // The kernel reports a frame that it had to drop, or a link that went down, once.
		}
		if err != nil {
			return
		}
		if g == nil {
			g = n.newGateway(ctx, ns)
		}
		// A panic costs only this packet, and is logged.
		_ = panics.Catch(func() error {
			g.route(buffer[:size])
			return nil
		})
	}
}

func (n *Node) newGateway(ctx context.Context, ns *namespace) *gateway {
	n.mu.Lock()
	defer n.mu.Unlock()
	ns.reached = true
	return &gateway{node: n, ns: ns, workflow: ns.workflow, forHost: ns.forHost, ctx: ctx}
}

// route must not trust the frame, since a task with a raw socket can send anything.
func (g *gateway) route(frame []byte) {
	packet := header.IPv4(frame[min(prefixBytes, len(frame)):])
	if !packet.IsValid(len(packet)) || toAddr(packet.SourceAddress()) != g.ns.address || packet.More() || packet.FragmentOffset() != 0 {
		return
	}
	to := toAddr(packet.DestinationAddress())
	if Range.Contains(to) {
		if peer := g.node.find(g.workflow, to); peer != nil {
			peer.send(frame)
			return
		}
	}
	switch payload := packet.Payload(); packet.TransportProtocol() {
	case header.TCPProtocolNumber:
		if g.tcp == nil {
			g.tcp = newTCPRelay(g)
		}
		g.tcp.receive(packet)
	case header.UDPProtocolNumber:
		g.relayDatagram(packet)
	case header.ICMPv4ProtocolNumber:
		if len(payload) > 0 && header.ICMPv4(payload).Type() == header.ICMPv4Echo {
			g.refuse(packet, header.ICMPv4AdminProhibited)
		}
	}
}

// dial continues one of the task's flows. The caller must hold one of the node's files.
func (g *gateway) dial(network string, to netip.AddrPort) (net.Conn, error) {
	dialer := net.Dialer{Control: restrict}
	switch address := to.Addr(); {
	case Range.Contains(address):
		server, ok := g.node.resolvers.server(to)
		if !ok {
			return g.node.dialTask(g.ctx, g.workflow, network, to)
		}
		to = server
	case g.forHost:
		dialer.Control = nil
		// The task's own listeners come before the host's.
		if address.IsLoopback() && network == "tcp" {
			if conn, err := g.ns.dialLoopback(g.ctx, to); !errors.Is(err, syscall.ECONNREFUSED) {
				return conn, err
			}
		}
	case !mayReach(address):
		return nil, syscall.ECONNREFUSED
	}
	return dialer.DialContext(g.ctx, network, to.String())
}

// restrict takes from a socket what a container must not have: the identity of the agent's user, and the broadcasts that Go allows by default.
func restrict(network, address string, socket syscall.RawConn) error {
	var err error
	closed := socket.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_BROADCAST, 0) })
	return errors.Join(closed, err, sockowner.Disown(network, address, socket))
}

// Most clouds hand out the host's credentials at a link-local address. Alibaba and Azure use these too.
var credentialServers = []netip.Addr{netip.AddrFrom4([4]byte{100, 100, 100, 200}), netip.AddrFrom4([4]byte{168, 63, 129, 16})}

// mayReach rules out the host's loopback, 0.0.0.0/8 which also leads there, multicast, link-local addresses and credentialServers.
func mayReach(address netip.Addr) bool {
	return address.IsGlobalUnicast() && address.As4()[0] != 0 && !slices.Contains(credentialServers, address)
}

// takeFile reserves one of the node's files for a flow, which must release it.
func (g *gateway) takeFile() bool {
	taken := g.node.files().TryAcquire(1)
	if !taken {
		g.warn(errors.New("the flows of all tasks have used up their share of the limit on open files; raise it with ulimit -n"))
	}
	return taken
}

// warn logs the first limit that a task meets, since all that the task sees is a packet that gets no answer.
func (g *gateway) warn(err error) {
	g.warned.Do(func() {
		hclog.Default().Warn("dropping a task's new flows", "address", g.ns.address, "reason", err)
	})
}

// quoteBytes is how much of a packet an ICMP error repeats: the longest IP header, and the ports.
const quoteBytes = header.IPv4MaximumHeaderSize + header.UDPMinimumSize

// refuse tells the task that a packet was not delivered.
func (g *gateway) refuse(packet header.IPv4, code header.ICMPv4Code) {
	message := header.ICMPv4(append(make([]byte, header.ICMPv4MinimumSize), packet[:min(len(packet), quoteBytes)]...))
	message.SetType(header.ICMPv4DstUnreachable)
	message.SetCode(code)
	message.SetChecksum(^checksum.Checksum(message, 0))
	g.ns.send(plainPrefix, g.headerFrom(router, header.ICMPv4ProtocolNumber, len(message)), message)
}

// headerFrom returns the IP header of a packet to the task.
func (g *gateway) headerFrom(from netip.Addr, protocol tcpip.TransportProtocolNumber, payloadBytes int) header.IPv4 {
	const hops = 64
	ip := header.IPv4(make([]byte, header.IPv4MinimumSize))
	ip.Encode(&header.IPv4Fields{
		TotalLength: uint16(len(ip) + payloadBytes), TTL: hops, Protocol: uint8(protocol),
		SrcAddr: tcpip.AddrFrom4(from.As4()), DstAddr: tcpip.AddrFrom4(g.ns.address.As4()),
	})
	ip.SetChecksum(^ip.CalculateChecksum())
	return ip
}

func toAddr(address tcpip.Address) netip.Addr { return netip.AddrFrom4(address.As4()) }

// must panics for an error that only a mistake in setting up the stack can cause.
func must(err tcpip.Error) {
	if err != nil {
		panic(fmt.Sprint("setting up the TCP stack: ", err))
	}
}

// spawn runs a flow's work on a new goroutine. A panic ends only that flow, and is logged.
func spawn(work func()) {
	go func() {
		var logged error
		defer panics.Recover(&logged)
		work()
	}()
}
