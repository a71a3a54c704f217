package network

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/internal/sockowner"
)

// accept serves the TCP side of a proxy until its listener is closed.
func (n *Network) accept(listener net.Listener, host, back string) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		n.goroutines.Go(func() { n.relay(conn, host, back) })
	}
}

const (
	// pieceBytes is the most that a proxy reads at once, and window is how many pieces may be on their way in one direction.
	pieceBytes, window = 32 << 10, 64
	// retransmission is how long Linux waits, at least, before it sends a lost segment again.
	retransmission = 200 * time.Millisecond
)

// route is one direction of one connection.
type route struct {
	*Network
	link func() link
}

// piece is some of a connection's data, on its way.
type piece struct {
	data   []byte
	arrive time.Time
}

// relay passes one connection on to back, until either end closes it or its link is reset.
func (n *Network) relay(dialer net.Conn, host, back string) {
	ctx, hangUp := context.WithCancel(n.ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { dialer.Close() })
	from := sync.OnceValue(func() string { return n.dialerOf(dialer) })
	in, out := route{n, func() link { return link{from(), host} }}, route{n, func() link { return link{host, from()} }}
	if in.awaitModeOtherThan(ctx, Drop) != intact || out.awaitModeOtherThan(ctx, Drop) != intact {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", back)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { server.Close() })
	n.goroutines.Go(func() { defer hangUp(); in.pump(ctx, server, dialer) })
	n.goroutines.Go(func() { defer hangUp(); out.pump(ctx, dialer, server) })
	in.awaitModeOtherThan(ctx, Drop, intact)
}

// pump copies until either end closes. A partition or a delay holds back the close as it does data.
func (r route) pump(ctx context.Context, to, from net.Conn) {
	pieces := make(chan piece, window)
	r.goroutines.Go(func() { r.send(ctx, pieces, from) })
	for p := range pieces {
		if waitUntil(ctx, p.arrive) != nil || r.awaitModeOtherThan(ctx, Drop) != intact {
			return
		}
		if _, err := to.Write(p.data); err != nil {
			return
		}
	}
}

// send reads as fast as the link allows, and works out when each piece arrives. A late piece holds up those behind it, as in TCP.
func (r route) send(ctx context.Context, pieces chan<- piece, from net.Conn) {
	defer close(pieces)
	for buffer := make([]byte, pieceBytes); ; {
		size, err := from.Read(buffer)
		c, _ := r.conditionOf(r.link)
		if rand.Float64() < c.Breakage {
			return
		}
		if c.BitsPerSecond > 0 && waitUntil(ctx, r.occupy(r.link(), size)) != nil {
			return
		}
		p := piece{bytes.Clone(buffer[:size]), time.Now().Add(c.Delay)}
		if rand.Float64() < c.Loss {
			p.arrive = p.arrive.Add(retransmission + 2*c.Delay)
		}
		select {
		case pieces <- p:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

func waitUntil(ctx context.Context, moment time.Time) error {
	if wait := time.Until(moment); wait > 0 {
		return pause.For(ctx, wait)
	}
	return nil
}

// awaitModeOtherThan waits while the link has one of the modes, and returns its next mode. If ctx ends first, it returns Reset.
func (r route) awaitModeOtherThan(ctx context.Context, modes ...Mode) Mode {
	for ctx.Err() == nil {
		c, changed := r.conditionOf(r.link)
		if !slices.Contains(modes, c.mode) {
			return c.mode
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return Reset
}

// forward serves the UDP side of a proxy. back is also the port that the host sends from. Replies need no handling,
// since gossip sends them to the sender's advertised address, and so through the sender's proxy.
func (n *Network) forward(port net.PacketConn, host string, back net.Addr) {
	for buffer := make([]byte, 64<<10); ; {
		size, source, err := port.ReadFrom(buffer)
		if err != nil {
			return
		}
		c, _ := n.conditionOf(func() link { return link{n.senderAt(source), host} })
		if c.mode != intact || rand.Float64() < c.Loss {
			continue
		}
		datagram := bytes.Clone(buffer[:size])
		time.AfterFunc(c.Delay, func() { _, _ = port.WriteTo(datagram, back) }) // A datagram may be lost.
	}
}

func (n *Network) senderAt(source net.Addr) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.senders[source.String()]
}

// Proxy opens a loopback port that passes TCP and UDP on to the host's address back, and returns that port's address.
func (n *Network) Proxy(host, back string) (front string, err error) {
	target, err := net.ResolveUDPAddr("udp", back)
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(n.ctx, func() { listener.Close() })
	front = listener.Addr().String()
	port, err := net.ListenPacket("udp", front)
	if errors.Is(err, syscall.EADDRINUSE) {
		return n.Proxy(host, back)
	} else if err != nil {
		return "", err
	}
	context.AfterFunc(n.ctx, func() { port.Close() })
	n.change(func() { n.senders[back] = host })
	n.goroutines.Go(func() { n.accept(listener, host, back) })
	n.goroutines.Go(func() { n.forward(port, host, target) })
	return front, nil
}

// CanPartition returns an error if this system cannot tell the proxies who is dialling. They then pass every connection.
func CanPartition() error {
	if runtime.GOOS != "linux" {
		return errors.New("only Linux tells the proxies which process is dialling")
	}
	if err := sockowner.Available(); err != nil {
		return fmt.Errorf("this system does not tell the proxies who is dialling: %w", err)
	}
	return nil
}

// dialerOf returns the host at the other end of an accepted connection, or "" if that end is closed.
func (n *Network) dialerOf(conn net.Conn) string {
	dialer, err := sockowner.Find(conn.RemoteAddr(), conn.LocalAddr())
	if err != nil {
		return ""
	}
	socket := fmt.Sprintf("socket:[%d]", dialer.Inode)
	n.mu.Lock()
	processes := maps.Clone(n.processes)
	n.mu.Unlock()
	for host, pid := range processes {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, file := range files {
			if target, err := os.Readlink(file); err == nil && target == socket {
				return host
			}
		}
	}
	return ""
}
