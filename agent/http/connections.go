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

// door holds the number of connections to a quota.
type door struct {
	quota *transport.Quota

	mu sync.Mutex
	// surplus has the timer that closes each. admitted are those with a place in the quota.
	surplus  map[net.Conn]*time.Timer
	admitted map[net.Conn]bool
}

func newDoor(quota *transport.Quota) *door {
	return &door{quota: quota, surplus: map[net.Conn]*time.Timer{}, admitted: map[net.Conn]bool{}}
}

type refusalKey struct{}

// enter is the server's ConnContext.
func (d *door) enter(ctx context.Context, conn net.Conn) context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	refusal := d.quota.Take(1)
	switch {
	case refusal == nil:
		d.admitted[conn] = true
		return ctx
	case len(d.surplus) < mostSurplus:
		d.surplus[conn] = time.AfterFunc(surplusLife, func() { conn.Close() })
	default:
		conn.Close()
	}
	return context.WithValue(ctx, refusalKey{}, refusal)
}

// note is the server's ConnState.
func (d *door) note(conn net.Conn, state http.ConnState) {
	if state != http.StateClosed {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.admitted[conn] {
		d.quota.GiveBack(1)
	} else if closer := d.surplus[conn]; closer != nil {
		closer.Stop()
	}
	delete(d.admitted, conn)
	delete(d.surplus, conn)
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
