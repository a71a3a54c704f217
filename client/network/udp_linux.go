package network

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip/header"

	"github.com/weirflow/weir/structs/limits"
)

// udpIdleTimeout is how long a flow outlives its last datagram. RFC 4787 asks a NAT for at least this.
const udpIdleTimeout = 2 * time.Minute

// udpRelay holds a task's UDP flows. UDP has no state to speak of, so it does without a stack.
type udpRelay struct {
	mu    sync.Mutex
	flows map[udpKey]*udpFlow
}

type udpKey struct {
	port uint16
	to   netip.AddrPort
}

type udpFlow struct {
	conn net.Conn
	// first is the start of the flow's first packet, for a refusal to quote.
	first header.IPv4
	// The relay's mutex guards these. unanswered is the number of datagrams sent, less those received.
	used       time.Time
	unanswered int
}

func (g *gateway) relayDatagram(packet header.IPv4) {
	datagram := header.UDP(packet.Payload())
	if len(datagram) < header.UDPMinimumSize || int(datagram.Length()) != len(datagram) {
		return
	}
	key := udpKey{datagram.SourcePort(), netip.AddrPortFrom(toAddr(packet.DestinationAddress()), datagram.DestinationPort())}
	flow := g.udp.noteSent(key)
	if flow == nil {
		flow = g.openFlow(key, packet)
	}
	if flow == nil {
		return
	}
	// A write may be the one to learn that an earlier datagram was refused.
	if _, err := flow.conn.Write(datagram.Payload()); errors.Is(err, syscall.ECONNREFUSED) {
		g.refuse(packet, header.ICMPv4PortUnreachable)
	}
}

// openFlow returns nil if the packet is dropped or refused.
func (g *gateway) openFlow(key udpKey, packet header.IPv4) *udpFlow {
	if !g.takeFile() {
		return nil
	}
	conn, err := g.dial("udp", key.to)
	if err != nil {
		g.node.files().Release(1)
		g.refuse(packet, header.ICMPv4PortUnreachable)
		return nil
	}
	flow := &udpFlow{conn: conn, unanswered: 1, first: slices.Clone(packet[:min(len(packet), quoteBytes)])}
	g.udp.add(key, flow)
	spawn(func() {
		defer g.node.files().Release(1)
		defer g.udp.remove(key, flow)
		defer context.AfterFunc(g.ctx, func() { conn.Close() })()
		g.relayReplies(key, flow)
	})
	return flow
}

// relayReplies returns once the flow is idle, closed, refused or finished.
func (g *gateway) relayReplies(key udpKey, flow *udpFlow) {
	buffer := buffers.Get().(*[frameBytes]byte)
	defer buffers.Put(buffer)
	for finished := false; !finished; {
		datagram := header.UDP(buffer[:mtu-header.IPv4MinimumSize])
		size, err := flow.conn.Read(datagram.Payload())
		if errors.Is(err, syscall.EMSGSIZE) {
			continue // The way has a smaller MTU, and the kernel will split the next datagrams to fit.
		}
		if err != nil {
			if errors.As(err, new(syscall.Errno)) {
				g.refuse(flow.first, header.ICMPv4PortUnreachable)
			}
			return
		}
		finished = g.udp.noteReply(key, flow)
		datagram = datagram[:header.UDPMinimumSize+size]
		// A checksum of zero stands for none.
		datagram.Encode(&header.UDPFields{SrcPort: key.to.Port(), DstPort: key.port, Length: uint16(len(datagram))})
		g.ns.send(plainPrefix, g.headerFrom(key.to.Addr(), header.UDPProtocolNumber, len(datagram)), datagram)
	}
}

// noteSent returns the flow for one more datagram, if there is one.
func (r *udpRelay) noteSent(key udpKey) *udpFlow {
	r.mu.Lock()
	defer r.mu.Unlock()
	flow := r.flows[key]
	if flow != nil {
		flow.unanswered++
		flow.keepAlive()
	}
	return flow
}

// noteReply finishes a DNS flow once all its questions are answered. Each lookup is a flow, and idle ones could use up the host's ports.
func (r *udpRelay) noteReply(key udpKey, flow *udpFlow) (finished bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	flow.unanswered--
	flow.keepAlive()
	if key.to.Port() != dnsPort || flow.unanswered > 0 || r.flows[key] != flow {
		return false
	}
	delete(r.flows, key)
	return true
}

func (f *udpFlow) keepAlive() {
	f.used = time.Now()
	_ = f.conn.SetReadDeadline(f.used.Add(udpIdleTimeout)) // It fails only once the flow has ended.
}

// add makes room by ending the flow that has been idle longest. UDP does not say when a flow is over, so refusing new ones would stop a busy task.
func (r *udpRelay) add(key udpKey, flow *udpFlow) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.flows == nil {
		r.flows = map[udpKey]*udpFlow{}
	}
	if len(r.flows) >= limits.TaskUDPFlows.Max {
		oldest := slices.MinFunc(slices.Collect(maps.Keys(r.flows)), func(a, b udpKey) int { return r.flows[a].used.Compare(r.flows[b].used) })
		r.flows[oldest].conn.Close()
		delete(r.flows, oldest)
	}
	flow.keepAlive()
	r.flows[key] = flow
}

func (r *udpRelay) remove(key udpKey, flow *udpFlow) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.flows[key] == flow {
		delete(r.flows, key)
	}
	flow.conn.Close()
}
