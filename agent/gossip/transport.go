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

// ownerTransport gossips only with processes of this user and of root. Without a key, nothing else would keep
// another user from posing as a server, or from giving a server's address as one of theirs.
type ownerTransport struct {
	*memberlist.NetTransport
	log     hclog.Logger
	packets chan *memberlist.Packet
	streams chan net.Conn
	// warned is used only by filter's goroutine.
	warned bool
	// The port cannot close until all that has arrived is read. So filter discards it after closing, and returns only after closed.
	closing, closed chan struct{}
	once            sync.Once
}

// open starts Serf. Unless there is a key or Insecure is set, it uses an ownerTransport.
func (c Config) open(config *serf.Config) (*serf.Serf, error) {
	if c.Key != nil || c.Insecure {
		return serf.Create(config)
	}
	m := config.MemberlistConfig
	port, err := listen(m)
	if err != nil {
		return nil, err
	}
	t := &ownerTransport{
		NetTransport: port, log: c.Logger, packets: make(chan *memberlist.Packet), streams: make(chan net.Conn),
		closing: make(chan struct{}), closed: make(chan struct{}),
	}
	go t.filter()
	if err := sockowner.CheckSender(&net.UDPAddr{IP: net.ParseIP(m.BindAddr), Port: m.BindPort}); err != nil {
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

// filter passes on the packets and connections of this user and root.
func (t *ownerTransport) filter() {
	for {
		select {
		case packet := <-t.NetTransport.PacketCh():
			// The last packets of a server that has stopped are dropped too, which is worth no warning.
			if err := sockowner.CheckSender(packet.From); err == nil {
				select {
				case t.packets <- packet:
				case <-t.closing:
				}
			}
		case conn := <-t.NetTransport.StreamCh():
			t.acceptIfOwner(conn)
		case <-t.closed:
			return
		}
	}
}

func (t *ownerTransport) acceptIfOwner(conn net.Conn) {
	if err := sockowner.CheckDialer(conn); err != nil {
		// Only the first refusal is a warning, since whoever is refused keeps trying.
		level := hclog.Debug
		if !errors.Is(err, sockowner.ErrNobody) && !t.warned {
			level, t.warned = hclog.Warn, true
		}
		t.log.Log(level, "refused a connection to the gossip port", "from", conn.RemoteAddr(), "reason", transport.OtherUserError(err))
		conn.Close()
		return
	}
	select {
	case t.streams <- conn:
	case <-t.closing:
		conn.Close()
	}
}

func (t *ownerTransport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *ownerTransport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *ownerTransport) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	return t.DialAddressTimeout(memberlist.Address{Addr: address}, timeout)
}

func (t *ownerTransport) DialAddressTimeout(address memberlist.Address, timeout time.Duration) (net.Conn, error) {
	conn, err := t.NetTransport.DialAddressTimeout(address, timeout)
	if err != nil {
		return nil, err
	}
	if err := sockowner.CheckListener(conn); err != nil {
		conn.Close()
		return nil, transport.OtherUserError(err)
	}
	return conn, nil
}

func (t *ownerTransport) Shutdown() (err error) {
	t.once.Do(func() {
		close(t.closing)
		err = t.NetTransport.Shutdown()
		close(t.closed)
	})
	return err
}
