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

// freePortTries allows for a free TCP port whose UDP twin is taken.
const freePortTries = 10

// ownerTransport gossips only with processes of this one's user and of root. Without a key, nothing else would keep
// another user from posing as a server, or from giving a server's address as one of theirs.
type ownerTransport struct {
	*memberlist.NetTransport
	log     hclog.Logger
	packets chan *memberlist.Packet
	streams chan net.Conn
	// warned belongs to the filter.
	warned bool
	// The port cannot close until all that has arrived is read. So the filter drops that once closing, and ends only once closed.
	closing, closed chan struct{}
	once            sync.Once
}

// open starts Serf. It keeps to this process's user and root, unless the gossip has a key or is open to all.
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

// listen opens the port that m names, and writes it there if that was any free one.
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

func (t *ownerTransport) filter() {
	for {
		select {
		case packet := <-t.NetTransport.PacketCh():
			// The last packets of a server that has stopped are dropped too, which is worth no warning.
			if sockowner.CheckSender(packet.From) == nil {
				select {
				case t.packets <- packet:
				case <-t.closing:
				}
			}
		case conn := <-t.NetTransport.StreamCh():
			t.admit(conn)
		case <-t.closed:
			return
		}
	}
}

func (t *ownerTransport) admit(conn net.Conn) {
	if err := sockowner.CheckDialer(conn); err != nil {
		t.refuse(conn, err)
		return
	}
	select {
	case t.streams <- conn:
	case <-t.closing:
		conn.Close()
	}
}

// refuse warns only once, since whoever is refused keeps trying.
func (t *ownerTransport) refuse(conn net.Conn, err error) {
	level := hclog.Debug
	if !errors.Is(err, sockowner.ErrNobody) && !t.warned {
		level, t.warned = hclog.Warn, true
	}
	t.log.Log(level, "refused a connection to the gossip port", "from", conn.RemoteAddr(), "reason", transport.Stranger(err))
	conn.Close()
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
		return nil, transport.Stranger(err)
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
