package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/gossip"
	"github.com/weirflow/weir/agent/server/quiet"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/internal/sockowner"
	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/rpc/transport"
)

const (
	// maxHandshakes bounds the connections that have yet to say who they are. Others wait in the kernel's queue.
	maxHandshakes = 128
	acceptPause   = 100 * time.Millisecond
	redialPause   = 100 * time.Millisecond
	// complaintGap is the least time between two warnings about refused connections.
	complaintGap = 10 * time.Second
)

// port sorts the connections to the RPC port by what they speak. As a raft.StreamLayer, it yields and makes Raft's.
type port struct {
	config   *Config
	listener net.Listener
	// address is where other agents reach it.
	address advertised
	keys    *certs.Keys
	// checkDialer and checkListener keep to agents of this one's user and of root, where no certificate says who is at the other end.
	checkDialer, checkListener func(net.Conn) error
	identity                   *identity
	roster                     *gossip.Roster
	log                        hclog.Logger
	raft                       chan net.Conn

	open      context.Context
	close     context.CancelFunc
	tasks     sync.WaitGroup
	complaint quiet.Throttle
}

type advertised string

func (advertised) Network() string  { return "tcp" }
func (a advertised) String() string { return string(a) }

func newPort(c *Config, identity *identity, roster *gossip.Roster) *port {
	p := &port{config: c, listener: c.Listener, address: advertised(c.Advertise), keys: c.Keys, identity: identity, roster: roster, log: c.Logger, raft: make(chan net.Conn)}
	p.checkDialer, p.checkListener = sockowner.CheckDialer, sockowner.CheckListener
	if c.Keys != nil || c.Insecure {
		anybody := func(net.Conn) error { return nil }
		p.checkDialer, p.checkListener = anybody, anybody
	}
	p.open, p.close = context.WithCancel(context.Background())
	return p
}

// start begins to accept those that admit lets in. serve gets each connection that is not Raft's, and returns when that is over.
func (p *port) start() {
	p.tasks.Go(func() {
		handshakes := make(chan struct{}, maxHandshakes)
		for {
			conn, err := p.listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				p.log.Warn("cannot accept a connection to the RPC port", "error", err)
				_ = pause.For(p.open, acceptPause)
				continue
			}
			handshakes <- struct{}{}
			p.tasks.Go(func() {
				tied := p.tie(conn)
				conn, hello, err := transport.Accept(tied, p.keys, func(hello transport.Hello) error {
					if err := p.checkDialer(conn); err != nil {
						return transport.Stranger(err)
					}
					if hello.Protocol == transport.ProtocolNode {
						return p.config.AdmitNode(hello)
					}
					return p.identity.admit(hello)
				})
				<-handshakes
				switch {
				case err != nil:
					p.complain(tied, err)
					tied.Close()
				case hello.Protocol != transport.ProtocolRaft:
					p.config.Serve(conn, hello)
				default:
					select {
					case p.raft <- conn:
					case <-p.open.Done():
					}
				}
			})
		}
	})
}

func (p *port) complain(conn net.Conn, err error) {
	level := hclog.Debug
	// A probe of the port connects and says nothing.
	if !errors.Is(err, io.EOF) && p.open.Err() == nil && p.complaint.Allows(complaintGap) {
		level = hclog.Warn
	}
	p.log.Log(level, "refused a connection to the RPC port", "from", conn.RemoteAddr(), "reason", err)
}

// tiedConn is a connection that closes with its port at the latest.
type tiedConn struct {
	net.Conn
	untie func() bool
}

func (p *port) tie(conn net.Conn) net.Conn {
	return &tiedConn{Conn: conn, untie: context.AfterFunc(p.open, func() { conn.Close() })}
}

func (c *tiedConn) Close() error {
	c.untie()
	return c.Conn.Close()
}

func (p *port) Accept() (net.Conn, error) {
	select {
	case conn := <-p.raft:
		return conn, nil
	case <-p.open.Done():
		return nil, net.ErrClosed
	}
}

// Dial takes a target that peers.target made. It keeps trying for the whole timeout, because Raft backs off
// further with each failure, and would leave a server that is back behind for seconds.
func (p *port) Dial(target raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	id, address := splitTarget(target)
	for giveUp := time.Now().Add(timeout); ; _ = pause.For(p.open, redialPause) {
		address = cmp.Or(p.roster.Find(id).RPCAddr, address)
		hello := transport.Hello{Protocol: transport.ProtocolRaft, Cluster: p.identity.clusterID(), Target: id}
		conn, err := transport.Dial(p.open, address, p.keys, p.checkListener, hello)
		switch {
		case err == nil:
			return p.tie(conn), nil
		case p.open.Err() != nil:
			return nil, fmt.Errorf("dialling %s: %w", address, raft.ErrTransportShutdown)
		case time.Now().After(giveUp):
			return nil, err
		}
	}
}

// dialServer makes the connection for calls to another server.
func (p *port) dialServer(ctx context.Context, address string) (net.Conn, error) {
	return transport.Dial(ctx, address, p.keys, p.checkListener, transport.Hello{Protocol: transport.ProtocolServer, Cluster: p.identity.knownCluster()})
}

func (p *port) Addr() net.Addr { return p.address }

// Close may be called more than once.
func (p *port) Close() error {
	p.close()
	err := p.listener.Close()
	p.tasks.Wait()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}
