package network

import "net"

// forward passes datagrams on to the port that the host also sends from.
// It carries no replies: gossip sends those to the sender's advertised address, and so through its proxy.
func (n *Network) forward(port net.PacketConn, host string, back net.Addr) {
	for buffer := make([]byte, 64<<10); ; {
		size, source, err := port.ReadFrom(buffer)
		if err != nil {
			return
		}
		if cut, _ := n.state(func() string { return n.senderAt(source) }, host); cut == intact {
			_, _ = port.WriteTo(buffer[:size], back) // A datagram may be lost.
		}
	}
}

func (n *Network) senderAt(source net.Addr) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.senders[source.String()]
}
