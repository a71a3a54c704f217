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
	// used is guarded by the relay's mutex.
	used time.Time
}

func (g *gateway) relayDatagram(packet header.IPv4) {
	datagram := header.UDP(packet.Payload())
	if len(datagram) < header.UDPMinimumSize || int(datagram.Length()) != len(datagram) {
		return
	}
	key := udpKey{datagram.SourcePort(), netip.AddrPortFrom(toAddr(packet.DestinationAddress()), datagram.DestinationPort())}
	flow := g.udp.use(key)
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
	flow := &udpFlow{conn: conn, first: slices.Clone(packet[:min(len(packet), quoteBytes)])}
	g.udp.add(key, flow)
	spawn(func() {
		defer g.node.files().Release(1)
		defer g.udp.remove(key, flow)
		defer context.AfterFunc(g.ctx, func() { conn.Close() })()
		g.relayReplies(key, flow)
	})
	return flow
}

// relayReplies returns once the flow is idle, closed or refused.
func (g *gateway) relayReplies(key udpKey, flow *udpFlow) {
	buffer := buffers.Get().(*[frameBytes]byte)
	defer buffers.Put(buffer)
	for {
		datagram := header.UDP(buffer[:mtu-header.IPv4MinimumSize])
		size, err := flow.conn.Read(datagram.Payload())
		if err != nil {
			if errors.As(err, new(syscall.Errno)) {
				g.refuse(flow.first, header.ICMPv4PortUnreachable)
			}
			return
		}
		g.udp.use(key)
		datagram = datagram[:header.UDPMinimumSize+size]
		// A checksum of zero stands for none.
		datagram.Encode(&header.UDPFields{SrcPort: key.to.Port(), DstPort: key.port, Length: uint16(len(datagram))})
		g.ns.send(plainPrefix, g.headerFrom(key.to.Addr(), header.UDPProtocolNumber, len(datagram)), datagram)
	}
}

// use returns a flow, if there is one, and keeps it alive.
func (r *udpRelay) use(key udpKey) *udpFlow {
	r.mu.Lock()
	defer r.mu.Unlock()
	flow := r.flows[key]
	if flow != nil {
		flow.keepAlive()
	}
	return flow
}

func (f *udpFlow) keepAlive() {
	f.used = time.Now()
	_ = f.conn.SetReadDeadline(f.used.Add(udpIdleTimeout)) // It fails only once the flow has ended.
}

// add makes room by ending the flow that has been idle longest. Each DNS lookup is a flow, so refusing new ones would stop a busy task.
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
