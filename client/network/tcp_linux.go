package network

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/waiter"

	"github.com/weirflow/weir/structs/limits"
)

const (
	// windowBytes is what the stack holds of a connection in each direction. That is enough, since the task is microseconds away.
	windowBytes = 256 << 10
	// probeIdle is when the stack first asks whether the task still has a silent connection. It may have dropped a half-closed one.
	probeIdle = time.Minute
	// drainTimeout is how long what one end sent before it failed may take to reach the other.
	drainTimeout = time.Second
)

// tcpRelay ends a task's TCP connections in gVisor's stack, and continues each from a socket of the supervisor's.
type tcpRelay struct {
	*gateway
	link        stackLink
	connections atomic.Int64
}

func newTCPRelay(g *gateway) *tcpRelay {
	r := &tcpRelay{gateway: g, link: stackLink{channel.New(0, mtu, ""), g.ns}}
	r.link.LinkEPCapabilities = stack.CapabilityRXChecksumOffload | stack.CapabilityTXChecksumOffload
	s := stack.New(stack.Options{
		// The gateway's rules decide where a task may go, and they let some reach the host's loopback.
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocolWithOptions(ipv4.Options{AllowExternalLoopbackTraffic: true})},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol},
	})
	context.AfterFunc(g.ctx, s.Destroy)
	for _, option := range []tcpip.SettableTransportProtocolOption{
		&tcpip.TCPSendBufferSizeRangeOption{Min: tcp.MinBufferSize, Default: windowBytes, Max: windowBytes},
		&tcpip.TCPReceiveBufferSizeRangeOption{Min: tcp.MinBufferSize, Default: windowBytes, Max: windowBytes},
		// The link delays no packet, so an ended connection need not be remembered.
		new(tcpip.TCPTimeWaitTimeoutOption(0)),
	} {
		must(s.SetTransportProtocolOption(tcp.ProtocolNumber, option))
	}
	forwarder := tcp.NewForwarder(s, windowBytes, 2*limits.TaskConnections.Max, func(request *tcp.ForwarderRequest) { spawn(func() { r.accept(request) }) })
	s.SetTransportProtocolHandler(tcp.ProtocolNumber, forwarder.HandlePacket)
	// The stack answers for every address.
	const nic = 1
	must(s.CreateNIC(nic, r.link))
	must(s.SetPromiscuousMode(nic, true))
	must(s.SetSpoofing(nic, true))
	s.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, NIC: nic}})
	return r
}

// stackLink is the stack's network interface. It writes straight to the task, and not to the queue of the Endpoint.
type stackLink struct {
	*channel.Endpoint
	ns *namespace
}

func (l stackLink) WritePackets(packets stack.PacketBufferList) (int, tcpip.Error) {
	for _, packet := range packets.AsSlice() {
		l.ns.send(append([][]byte{tcpPrefix}, packet.AsSlices()...)...)
	}
	return packets.Len(), nil
}

func (r *tcpRelay) receive(packet header.IPv4) {
	copied := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(packet)})
	defer copied.DecRef()
	r.link.InjectInbound(ipv4.ProtocolNumber, copied)
}

// accept answers a SYN only once the far end has, so that the task's connect fails if that refuses.
// A SYN beyond a limit gets no answer. The task sends it again, and so waits for room.
func (r *tcpRelay) accept(request *tcp.ForwarderRequest) {
	defer r.connections.Add(-1)
	if err := limits.TaskConnections.Check("the number of its connections", int(r.connections.Add(1))); err != nil {
		r.warn(err)
		request.Complete(false)
		return
	}
	if !r.takeFile() {
		request.Complete(false)
		return
	}
	defer r.node.files().Release(1)
	id := request.ID()
	far, err := r.dial("tcp", netip.AddrPortFrom(toAddr(id.LocalAddress), id.LocalPort))
	if err != nil {
		request.Complete(true)
		return
	}
	defer far.Close()
	c := &connection{far: &farEnd{TCPConn: far.(*net.TCPConn)}, sending: &r.ns.sending}
	// Until the task has finished sending, closing the socket resets it, even if that is because this process dies.
	_ = c.far.SetLinger(0) // It fails only for a closed socket.
	c.sending.Add(1)
	var failure tcpip.Error
	c.endpoint, failure = request.CreateEndpoint(&c.events)
	request.Complete(failure != nil)
	if failure != nil {
		c.sending.Add(-1)
		return
	}
	c.relay(r.ctx)
}

// connection is one TCP connection of a task: its end in the stack, and the socket that continues it.
type connection struct {
	endpoint tcpip.Endpoint
	events   waiter.Queue
	far      *farEnd
	// sending counts this connection until all that the task sent has been passed on.
	sending *atomic.Int64
}

// relay returns once the stack holds nothing more of the connection.
func (c *connection) relay(ctx context.Context) {
	near := nearEnd{gonet.NewTCPConn(&c.events, c.endpoint), c.endpoint}
	defer near.Close()
	defer context.AfterFunc(ctx, c.reset)()
	_ = c.endpoint.SetSockOpt(new(tcpip.KeepaliveIdleOption(probeIdle))) // TCP has this option.
	c.endpoint.SocketOptions().SetKeepAlive(true)
	entry, ended := waiter.NewChannelEntry(waiter.EventHUp)
	c.events.EventRegister(&entry)
	defer c.events.EventUnregister(&entry)

	sent := make(chan bool, 1)
	spawn(func() {
		defer close(sent)
		defer c.sending.Add(-1)
		sent <- c.pass(c.far, near)
	})
	received := c.pass(near, c.far)
	if whole := <-sent; !whole || !received {
		c.reset()
		return
	}
	if state := tcp.EndpointState(c.endpoint.State()); state == tcp.StateFinWait1 || state == tcp.StateClosing || state == tcp.StateLastAck {
		<-ended
	}
}

// pass copies one direction, and reports whether all of it arrived.
func (c *connection) pass(to, from halfCloser) bool {
	buffer := buffers.Get().(*[frameBytes]byte)
	defer buffers.Put(buffer)
	for {
		size, err := from.Read(buffer[:segmentBytes])
		if errors.Is(err, io.EOF) {
			return to.CloseWrite() == nil
		}
		if err != nil {
			c.reset()
			return false
		}
		if _, err := to.Write(buffer[:size]); err != nil {
			// The other direction may still hold the reason, such as a server's refusal of an upload.
			_ = errors.Join(from.SetWriteDeadline(time.Now().Add(drainTimeout)), to.SetReadDeadline(time.Now().Add(drainTimeout)))
			return false
		}
	}
}

// segmentBytes fills one segment, which has timestamps and may have selective acknowledgements.
const segmentBytes = mtu - header.IPv4MinimumSize - header.TCPHeaderMaximumSize

// reset breaks off both ends, so that neither takes a cut stream for a whole one. A whole one from the task is still delivered.
func (c *connection) reset() {
	c.far.Close()
	c.endpoint.Abort()
}
