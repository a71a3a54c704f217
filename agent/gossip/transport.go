package gossip

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/serf/serf"

	"github.com/weirflow/weir/internal/sockowner"
	"github.com/weirflow/weir/rpc/transport"
)

// freePortTries is above one because the UDP port with the number of a free TCP port may be taken.
const freePortTries = 10

// guardedTransport bounds the connections to the port. Without a key it also gossips only with processes of this user and of root,
// since nothing else would keep another user from posing as a server, or from giving a server's address as one of theirs.
type guardedTransport struct {
	*memberlist.NetTransport
	ownerOnly bool
	// pending has every open connection, since each is over after one exchange.
	pending *transport.Pending
	log     hclog.Logger
	packets chan *memberlist.Packet
	streams chan net.Conn
	// warned is used only by filterStreams.
	warned bool
	// The port cannot close until all that has arrived is read. So the filters discard it after closing, and return only after closed.
	closing, closed chan struct{}
	once            sync.Once
}

// open starts Serf on a guardedTransport.
func (c Config) open(config *serf.Config) (*serf.Serf, error) {
	m := config.MemberlistConfig
	port, err := listen(m)
	if err != nil {
		return nil, err
	}
	t := &guardedTransport{
		NetTransport: port, log: c.Logger, packets: make(chan *memberlist.Packet), streams: make(chan net.Conn),
		closing: make(chan struct{}), closed: make(chan struct{}), ownerOnly: c.Key == nil && !c.Insecure, pending: transport.NewPending(),
	}
	go t.filterPackets()
	go t.filterStreams()
	if err := t.checkSender(&net.UDPAddr{IP: net.ParseIP(m.BindAddr), Port: m.BindPort}); err != nil {
		err = fmt.Errorf("this system does not tell which user is gossiping (%w); add -tls-dir, or let every user in with -insecure", err)
		return nil, errors.Join(err, t.Shutdown())
	}
	m.Transport = t
	member, err := serf.Create(config)
	if err != nil {
		return nil, errors.Join(err, t.Shutdown())
	}
	return member, nil
}

// listen opens the port that m names. For port 0 it picks a free one, and records that in m.
func listen(m *memberlist.Config) (*memberlist.NetTransport, error) {
	config := &memberlist.NetTransportConfig{BindAddrs: []string{m.BindAddr}, BindPort: m.BindPort, Logger: m.Logger}
	port, err := memberlist.NewNetTransport(config)
	for try := 1; err != nil && m.BindPort == 0 && try < freePortTries; try++ {
		port, err = memberlist.NewNetTransport(config)
	}
	if err == nil && m.BindPort == 0 {
		m.BindPort, m.AdvertisePort = port.GetAutoBindPort(), port.GetAutoBindPort()
	}
	return port, err
}

func (t *guardedTransport) checkSender(from net.Addr) error {
	if !t.ownerOnly {
		return nil
	}
	return sockowner.CheckSender(from)
}

func (t *guardedTransport) checkConn(check func(net.Conn) error, conn net.Conn) error {
	if !t.ownerOnly {
		return nil
	}
	return check(conn)
}

func (t *guardedTransport) filterPackets() {
	for {
		select {
		case packet := <-t.NetTransport.PacketCh():
			// The last packets of a server that has stopped are dropped too, which is worth no warning.
			if err := t.checkSender(packet.From); err == nil {
				select {
				case t.packets <- packet:
				case <-t.closing:
				}
			}
		case <-t.closed:
			return
		}
	}
}

// filterStreams may wait for a place among the connections, which must not hold up the packets.
func (t *guardedTransport) filterStreams() {
	for {
		select {
		case conn := <-t.NetTransport.StreamCh():
			t.accept(conn)
		case <-t.closed:
			return
		}
	}
}

func (t *guardedTransport) accept(conn net.Conn) {
	if err := t.checkConn(sockowner.CheckDialer, conn); err != nil {
		// Only the first refusal is a warning, since whoever is refused keeps trying.
		level := hclog.Debug
		if !errors.Is(err, sockowner.ErrNobody) && !t.warned {
			level, t.warned = hclog.Warn, true
		}
		t.log.Log(level, "refused a connection to the gossip port", "from", conn.RemoteAddr(), "reason", transport.OtherUserError(err))
		conn.Close()
		return
	}
	conn = t.pending.Add(conn)
	select {
	case t.streams <- conn:
	case <-t.closing:
		conn.Close()
	}
}

func (t *guardedTransport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *guardedTransport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *guardedTransport) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	return t.DialAddressTimeout(memberlist.Address{Addr: address}, timeout)
}

func (t *guardedTransport) DialAddressTimeout(address memberlist.Address, timeout time.Duration) (net.Conn, error) {
	conn, err := t.NetTransport.DialAddressTimeout(address, timeout)
	if err != nil {
		return nil, err
	}
	if err := t.checkConn(sockowner.CheckListener, conn); err != nil {
		conn.Close()
		return nil, transport.OtherUserError(err)
	}
	return conn, nil
}

func (t *guardedTransport) Shutdown() (err error) {
	t.once.Do(func() {
		close(t.closing)
		err = t.NetTransport.Shutdown()
		close(t.closed)
	})
	return err
}
