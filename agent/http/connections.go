package http

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/weirflow/weir/rpc/transport"
)

// A connection beyond the limit may stay for surplusLife, to hear why it is refused.
// While there are mostSurplus of those, a further one is closed unheard.
const (
	mostSurplus = 32
	surplusLife = 2 * time.Second
)

// connectionLimiter keeps the number of connections within a quota.
type connectionLimiter struct {
	quota *transport.Quota

	mu sync.Mutex
	// surplus has the timer that closes each connection beyond the limit. admitted are those that count against the quota.
	surplus  map[net.Conn]*time.Timer
	admitted map[net.Conn]bool
}

type refusalKey struct{}

// enter is the server's ConnContext.
func (l *connectionLimiter) admit(ctx context.Context, conn net.Conn) context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	refusal := l.quota.Take(1)
	switch {
	case refusal == nil:
		l.admitted[conn] = true
		return ctx
	case len(l.surplus) < mostSurplus:
		l.surplus[conn] = time.AfterFunc(surplusLife, func() { conn.Close() })
	default:
		conn.Close()
	}
	return context.WithValue(ctx, refusalKey{}, refusal)
}

// note is the server's ConnState.
func (l *connectionLimiter) release(conn net.Conn, state http.ConnState) {
	if state != http.StateClosed {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.admitted[conn] {
		l.quota.GiveBack(1)
	} else if closer := l.surplus[conn]; closer != nil {
		closer.Stop()
	}
	delete(l.admitted, conn)
	delete(l.surplus, conn)
}

// turnAway returns the refusal of a request on a connection beyond the limit.
// What watches the agent is still served, or a busy agent would be taken for a dead one.
func turnAway(w http.ResponseWriter, r *http.Request) error {
	refusal, surplus := r.Context().Value(refusalKey{}).(error)
	if !surplus {
		return nil
	}
	w.Header().Set("Connection", "close")
	switch r.URL.Path {
	case "/v1/health", "/v1/health/live", "/metrics":
		return nil
	}
	return refusal
}
