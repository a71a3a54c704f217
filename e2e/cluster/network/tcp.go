package network

import (
	"context"
	"net"
	"sync"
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
