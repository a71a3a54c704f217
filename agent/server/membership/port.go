package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/server/quiet"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/internal/sockowner"
	"github.com/weirflow/weir/rpc/transport"
)

// retryDelay is the wait after a failed accept or dial.
const retryDelay = 100 * time.Millisecond

// port is the RPC port. It passes Raft's connections to Raft, whose raft.StreamLayer it is, and all others to Handlers.Serve.
type port struct {
	cluster *Cluster
	// checkDialer and checkListener accept only this user and root at the other end, unless there is TLS or Insecure is set.
	checkDialer, checkListener func(net.Conn) error
	raftConns                  chan net.Conn
	// callerLeft signals that a connection on which another server called Raft has ended.
	callerLeft chan struct{}

	// mu guards dialed, which has the ID of the server at the other end of each open connection from Dial.
	mu     sync.Mutex
	dialed map[net.Conn]raft.ServerID

	// ctx is cancelled by Close.
	ctx      context.Context
	cancel   context.CancelFunc
	tasks    sync.WaitGroup
	warnings quiet.Throttle
}

func newPort(c *Cluster) *port {
	p := &port{
		cluster: c, checkDialer: sockowner.CheckDialer, checkListener: sockowner.CheckListener,
		raftConns: make(chan net.Conn), callerLeft: make(chan struct{}, 1), dialed: map[net.Conn]raft.ServerID{},
	}
	if c.config.Keys != nil || c.config.Insecure {
		anybody := func(net.Conn) error { return nil }
		p.checkDialer, p.checkListener = anybody, anybody
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// acceptAll handles connections until the port closes.
func (p *port) acceptAll() {
	handshakes := transport.NewPending()
	for {
		conn, err := p.cluster.config.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			p.cluster.log.Warn("cannot accept a connection to the RPC port", "error", err)
			_ = pause.For(p.ctx, retryDelay)
			continue
		}
		pending := handshakes.Add(p.track(conn))
		p.tasks.Go(func() { p.handle(conn, pending) })
	}
}

// handle does the handshake, frees its place among the handshakes, and passes the connection on.
func (p *port) handle(raw net.Conn, pending *transport.PendingConn) {
	conn, hello, err := transport.Accept(pending, p.cluster.config.Keys, func(hello transport.Hello) error {
		if err := p.checkDialer(raw); err != nil {
			return transport.OtherUserError(err)
		}
		if hello.Protocol == transport.ProtocolNode {
			return p.cluster.handlers.CheckNode(hello)
		}
		return p.cluster.identity.checkServer(hello)
	})
	pending.Done()
	switch {
	case err != nil:
		level := hclog.Debug
		// A health check connects and says nothing, which is worth no warning.
		if !errors.Is(err, io.EOF) && p.ctx.Err() == nil {
			p.warnings.Do(warningInterval, func() { level = hclog.Warn })
		}
		p.cluster.log.Log(level, "refused a connection to the RPC port", "from", raw.RemoteAddr(), "reason", err)
		pending.Close()
	case hello.Protocol != transport.ProtocolRaft:
		p.cluster.handlers.Serve(conn, hello)
	default:
		select {
		case p.raftConns <- &calleeConn{Conn: conn, onClose: p.signalCallerLeft}:
		case <-p.ctx.Done():
		}
	}
}

func (p *port) signalCallerLeft() {
	select {
	case p.callerLeft <- struct{}{}:
	default:
	}
}

// track makes a connection close when the port does.
func (p *port) track(conn net.Conn) net.Conn {
	stop := context.AfterFunc(p.ctx, func() { conn.Close() })
	return &trackedConn{Conn: conn, untrack: func() { stop() }}
}

// trackDialed is like track, and also lets hangUp close the connection.
func (p *port) trackDialed(id raft.ServerID, conn net.Conn) net.Conn {
	conn = p.track(conn)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dialed[conn] = id
	return &trackedConn{Conn: conn, untrack: func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.dialed, conn)
	}}
}

// hangUp closes all of Raft's connections to a server.
func (p *port) hangUp(id raft.ServerID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn, to := range p.dialed {
		if to == id {
			delete(p.dialed, conn)
			go conn.Close() // Closing TLS writes to the peer, which may take seconds.
		}
	}
}

type trackedConn struct {
	net.Conn
	untrack func()
}

func (c *trackedConn) Close() error {
	c.untrack()
	return c.Conn.Close()
}

// Accept returns the next connection that speaks Raft.
func (p *port) Accept() (net.Conn, error) {
	select {
	case conn := <-p.raftConns:
		return conn, nil
	case <-p.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Dial connects to a target from raftTransport.target. It keeps trying for the whole timeout, because Raft
// backs off further with each failure, and would leave a server that has come back waiting for seconds.
func (p *port) Dial(target raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	id, address, _ := strings.Cut(string(target), "@")
	deadline := time.Now().Add(timeout)
	for {
		address = cmp.Or(p.cluster.roster.Find(id).RPCAddr, address)
		hello := transport.Hello{Protocol: transport.ProtocolRaft, Cluster: p.cluster.ClusterID(), Target: id}
		conn, err := transport.Dial(p.ctx, address, p.cluster.config.Keys, p.checkListener, hello)
		switch {
		case err == nil:
			return &callerConn{Conn: p.trackDialed(raft.ServerID(id), conn)}, nil
		case p.ctx.Err() != nil:
			return nil, fmt.Errorf("dialling %s: %w", address, raft.ErrTransportShutdown)
		case time.Now().After(deadline):
			return nil, err
		}
		_ = pause.For(p.ctx, retryDelay)
	}
}

// dialServer makes a connection for calls to another server's methods.
func (p *port) dialServer(ctx context.Context, address string) (net.Conn, error) {
	hello := transport.Hello{Protocol: transport.ProtocolServer, Cluster: p.cluster.identity.clusterID()}
	return transport.Dial(ctx, address, p.cluster.config.Keys, p.checkListener, hello)
}

func (p *port) Addr() net.Addr { return advertisedAddr(p.cluster.config.Advertise) }

// advertisedAddr is a net.Addr whose host may be a name.
type advertisedAddr string

func (advertisedAddr) Network() string  { return "tcp" }
func (a advertisedAddr) String() string { return string(a) }

// Close may be called more than once.
func (p *port) Close() error {
	p.cancel()
	err := p.cluster.config.Listener.Close()
	p.tasks.Wait()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}
