package network

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"

	"github.com/weirflow/weir/internal/sockowner"
)

func (n *Network) accept(listener net.Listener, host, back string) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		n.tasks.Go(func() { n.relay(conn, host, back) })
	}
}

// route is the link that one connection takes.
type route struct {
	*Network
	from func() string
	to   string
}

func (n *Network) relay(dialer net.Conn, host, back string) {
	ctx, hangUp := context.WithCancel(n.life)
	defer hangUp()
	context.AfterFunc(ctx, func() { dialer.Close() })
	r := route{n, sync.OnceValue(func() string { return n.dialerOf(dialer) }), host}
	if !r.awaitIntact(ctx) {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", back)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { server.Close() })
	n.tasks.Go(func() { defer hangUp(); r.pump(ctx, server, dialer) })
	n.tasks.Go(func() { defer hangUp(); r.pump(ctx, dialer, server) })
	r.awaitReset(ctx)
}

// pump copies until either end closes. That news, too, waits for the link.
func (r route) pump(ctx context.Context, to, from net.Conn) {
	for buffer := make([]byte, 32<<10); ; {
		size, readErr := from.Read(buffer)
		if !r.awaitIntact(ctx) {
			return
		}
		if _, err := to.Write(buffer[:size]); err != nil || readErr != nil {
			return
		}
	}
}

// awaitIntact returns false if the connection is over instead.
func (r route) awaitIntact(ctx context.Context) bool {
	for ctx.Err() == nil {
		cut, changed := r.state(r.from, r.to)
		if cut != Drop {
			return cut == intact
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

func (r route) awaitReset(ctx context.Context) {
	for ctx.Err() == nil {
		cut, changed := r.state(r.from, r.to)
		if cut == Reset {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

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

// Proxy opens a port that passes TCP and UDP on to back, which is a port of the host's, and returns its address.
func (n *Network) Proxy(host, back string) (front string, err error) {
	target, err := net.ResolveUDPAddr("udp", back)
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(n.life, func() { listener.Close() })
	front = listener.Addr().String()
	port, err := net.ListenPacket("udp", front)
	if errors.Is(err, syscall.EADDRINUSE) {
		return n.Proxy(host, back)
	} else if err != nil {
		return "", err
	}
	context.AfterFunc(n.life, func() { port.Close() })
	n.change(func() { n.senders[back] = host })
	n.tasks.Go(func() { n.accept(listener, host, back) })
	n.tasks.Go(func() { n.forward(port, host, target) })
	return front, nil
}

// CanCut returns nil if this system tells who is dialling. If it does not, the proxies pass every connection.
func CanCut() error {
	if runtime.GOOS != "linux" {
		return errors.New("only Linux tells the proxies which process is dialling")
	}
	if err := sockowner.Available(); err != nil {
		return fmt.Errorf("this system does not tell the proxies who is dialling: %w", err)
	}
	return nil
}

// dialerOf returns the host at the other end of an accepted connection, or nothing if that end is closed.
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
