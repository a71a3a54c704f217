package http

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/weirflow/weir/rpc/transport"
)

// A connection beyond the limit stays open for surplusTimeout, so that it can be told why it is
// refused. While there are maxSurplus of those, any further one is closed at once.
const (
	maxSurplus     = 32
	surplusTimeout = 2 * time.Second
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

// admit is the server's ConnContext. It marks the context of a connection that is beyond the limit.
func (l *connectionLimiter) admit(ctx context.Context, conn net.Conn) context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	refusal := l.quota.Take(1)
	switch {
	case refusal == nil:
		l.admitted[conn] = true
		return ctx
	case len(l.surplus) < maxSurplus:
		l.surplus[conn] = time.AfterFunc(surplusTimeout, func() { conn.Close() })
	default:
		conn.Close()
	}
	return context.WithValue(ctx, refusalKey{}, refusal)
}

// release is the server's ConnState. It frees the place of a connection that has closed.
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

// surplusRefusal returns the refusal of a request on a connection beyond the limit. Health checks and
// metrics are still served, or a busy agent would be taken for a dead one.
func surplusRefusal(w http.ResponseWriter, r *http.Request) error {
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
