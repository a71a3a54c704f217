package server

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// The first byte of a connection to the RPC port says what the rest of it speaks. The values are only ever added to.
const protocolRaft byte = 1

const (
	handshakeTimeout = 5 * time.Second
	// maxHandshakes bounds the connections that have yet to say what they speak. Others wait in the kernel's queue.
	maxHandshakes = 128
	acceptPause   = 100 * time.Millisecond
)

// port sorts the connections to the RPC port by their first byte. As a raft.StreamLayer, it yields Raft's.
type port struct {
	listener net.Listener
	log      hclog.Logger
	raft     chan net.Conn

	open  context.Context
	close context.CancelFunc
	tasks sync.WaitGroup
}

func openPort(listener net.Listener, log hclog.Logger) *port {
	p := &port{listener: listener, log: log, raft: make(chan net.Conn)}
	p.open, p.close = context.WithCancel(context.Background())
	p.tasks.Go(p.listen)
	return p
}

func (p *port) listen() {
	handshakes := make(chan struct{}, maxHandshakes)
	for {
		conn, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			p.log.Warn("cannot accept a connection to the RPC port", "error", err)
			pause(p.open, acceptPause)
			continue
		}
		handshakes <- struct{}{}
		p.tasks.Go(func() {
			defer func() { <-handshakes }()
			p.route(conn)
		})
	}
}

func (p *port) route(conn net.Conn) {
	tied := &tiedConn{Conn: conn, untie: context.AfterFunc(p.open, func() { conn.Close() })}
	protocol, err := readProtocol(conn)
	if err == nil && protocol == protocolRaft {
		select {
		case p.raft <- tied:
			return
		case <-p.open.Done():
		}
	}
	p.log.Debug("dropped a connection to the RPC port", "from", conn.RemoteAddr(), "protocol", protocol, "error", err)
	tied.Close()
}

func readProtocol(conn net.Conn) (byte, error) {
	var first [1]byte
	if err := conn.SetReadDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return 0, err
	}
	if _, err := io.ReadFull(conn, first[:]); err != nil {
		return 0, err
	}
	return first[0], conn.SetReadDeadline(time.Time{})
}

// tiedConn is a connection that closes with its port at the latest.
type tiedConn struct {
	net.Conn
	untie func() bool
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

func (p *port) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	dialer := net.Dialer{Timeout: timeout}
	conn, err := dialer.DialContext(p.open, "tcp", string(address))
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write([]byte{protocolRaft}); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (p *port) Addr() net.Addr { return p.listener.Addr() }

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

// pause waits for a while, or until ctx ends.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
