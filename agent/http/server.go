// Package http serves Weir's own HTTP API. It holds no state: each route calls methods of the servers, and converts
// their replies to the types of package api.
//
// Start with routes.go, which says how a route is declared, and then read one noun's file, such as locks.go.
package http

import (
	"cmp"
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/agent/argo"
	"github.com/weirflow/weir/agent/metrics"
	"github.com/weirflow/weir/agent/ui"
	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// headerSlack is what net/http reads beyond its MaxHeaderBytes.
	headerSlack = 4 << 10
	// closeGrace is how long replies that are on their way may take at shutdown.
	closeGrace = 500 * time.Millisecond
)

var errShuttingDown = msg.Errorf(msg.CodeUnavailable, "the agent is shutting down")

// Config holds what the API needs to be served.
type Config struct {
	Servers transport.Caller
	Version string
	// Problems, if set, returns those of the agent's node.
	Problems func() []structs.NodeProblem
	// Health returns nil if the agent can do its work, and else the reason.
	Health func() error
	// TLS, if set, is required of every connection.
	TLS *tls.Config
	// NeedsToken refuses requests without a token even before the first is made.
	NeedsToken bool
	// Without tokens only the Owner is served, unless Insecure is set.
	Owner    Owner
	Insecure bool
	// Exposed is set if the port is not on loopback. Hosts are further names by which requests may call the agent.
	Exposed bool
	Hosts   []string
	// Memory, if set, bounds the memory of all requests together. A server in the same process shares it.
	Memory *memory.Budget
	// Metrics is optional. Without it only the process and the API are measured.
	Metrics *metrics.Registry
	Logger  hclog.Logger

	// Tests set these to lower the limits.
	connections, bodies *transport.Quota
}

// Server serves the API on one listener.
type Server struct {
	http    *http.Server
	cancel  context.CancelCauseFunc
	stopped chan struct{}
}

// Serve starts to answer on listener, which Close closes.
func Serve(listener net.Listener, c Config) *Server {
	base, cancel := context.WithCancelCause(context.Background())
	quota := cmp.Or(c.connections, transport.ConnectionQuota(limits.HTTPConnections, transport.HTTPFilesPercent))
	limiter := &connectionLimiter{quota: quota, surplus: map[net.Conn]*time.Timer{}, counted: map[net.Conn]*list.Element{}}
	s := &Server{cancel: cancel, stopped: make(chan struct{}), http: &http.Server{
		Handler:     newHandler(c),
		BaseContext: func(net.Listener) context.Context { return base },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return limiter.accept(c.Owner.attach(ctx, conn), conn)
		},
		ConnState:         limiter.track,
		ReadHeaderTimeout: limits.HeaderTimeout,
		ReadTimeout:       limits.RequestTimeout,
		WriteTimeout:      limits.ReplyTimeout, // A route that waits extends this.
		IdleTimeout:       limits.IdleTimeout,
		MaxHeaderBytes:    limits.HeaderBytes.Max - headerSlack,
		ErrorLog:          c.Logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
	}}
	if c.TLS != nil {
		listener = tls.NewListener(listener, c.TLS)
	}
	go func() {
		defer close(s.stopped)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			c.Logger.Error("the HTTP API has stopped", "error", err)
		}
	}()
	return s
}

// Close answers parked queries and streams with "unavailable", and closes every connection.
func (s *Server) Close() error {
	s.cancel(errShuttingDown)
	grace, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	err := s.http.Shutdown(grace)
	if errors.Is(err, context.DeadlineExceeded) {
		err = s.http.Close()
	}
	<-s.stopped
	return err
}

// newHandler returns the handler of the whole port: the web UI, Argo's API and the native one.
func newHandler(c Config) http.Handler {
	if c.Metrics == nil {
		c.Metrics = metrics.New(metrics.Config{})
	}
	c.bodies = cmp.Or(c.bodies, transport.NewQuota(limits.HeldBodyBytes, "the size of the requests that are being served"))
	paths := map[string]methods{"/": nil} // The pattern "/" catches unknown paths.
	for _, section := range Sections {
		for _, r := range section.Routes {
			if paths[r.Path] == nil {
				paths[r.Path] = methods{}
			}
			paths[r.Path][r.Method] = r.serve
			if r.Method == http.MethodGet {
				paths[r.Path][http.MethodHead] = r.serve // net/http drops the body.
			}
		}
	}
	mux := http.NewServeMux()
	for pattern, m := range paths {
		mux.Handle(pattern, c.handle(m))
	}
	notFound, argoAPI := c.handle(nil), argo.New(c.Version, c.middleware)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch page, p := ui.Handler(r), r.URL.Path; {
		case page != nil:
			page.ServeHTTP(w, r)
		case argo.Serves(p):
			argoAPI.ServeHTTP(w, r)
		case !path.IsAbs(p) || path.Clean(p) != p && p != profilesPath:
			// The mux would redirect /v1/workflow//steps, which has an empty name, to the workflow called "steps".
			notFound.ServeHTTP(w, r)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

// methods are the routes of one path, by their HTTP method.
type methods map[string]func(*call) error

// handle serves one path. It picks the method itself, since the mux would not refuse a wrong one in JSON.
func (c *Config) handle(m methods) http.Handler {
	return c.middleware(func(x *wire.Exchange) error {
		r := x.Request
		if r.Method == http.MethodHead {
			// A stream that nobody reads would hold up the connection's next request.
			x.Query.Del("follow")
		}
		if serve, ok := m[r.Method]; ok {
			return serve(&call{Exchange: x, config: c})
		}
		if len(m) == 0 {
			return msg.Errorf(msg.CodeNotFound, "there is no route %.200q", r.URL.Path)
		}
		allowed := strings.Join(slices.Sorted(maps.Keys(m)), ", ")
		x.Writer.Header().Set("Allow", allowed)
		return x.Send(http.StatusMethodNotAllowed, apiError(msg.Errorf(msg.CodeInvalid, "%.200q does not take %.20s: use %s", r.URL.Path, r.Method, allowed)))
	}, sendError)
}

// A connection beyond the limit stays open for surplusTimeout, so that it can be told why it is
// refused. While there are maxSurplus of those, any further one is closed at once.
const (
	maxSurplus     = 32
	surplusTimeout = 2 * time.Second
)

// idleGrace is how long a connection may go without a request before a new one can take its place at the limit.
const idleGrace = time.Second

// connectionLimiter keeps the number of connections within a quota.
type connectionLimiter struct {
	quota *transport.Quota

	mu sync.Mutex
	// surplus has the timer that closes each connection beyond the limit.
	surplus map[net.Conn]*time.Timer
	// counted are those charged to the quota, each with its latest element of idle.
	counted map[net.Conn]*list.Element
	// idle has an idleConn for each of those that has yet to send a request's whole head, oldest first. That includes TLS handshakes.
	idle list.List
}

type idleConn struct {
	conn  net.Conn
	since time.Time
}

// closeIdlest frees the place of the connection that has been idle longest, if that is past its grace. The caller holds mu.
func (l *connectionLimiter) closeIdlest() {
	if l.idle.Len() == 0 {
		return
	}
	idlest := l.idle.Front().Value.(idleConn)
	if time.Since(idlest.since) < idleGrace {
		return
	}
	l.idle.Remove(l.idle.Front())
	delete(l.counted, idlest.conn)
	l.quota.GiveBack(1)
	go idlest.conn.Close() // Closing TLS writes to the peer, which may take seconds.
}

type refusalKey struct{}

// accept is the server's ConnContext. It marks the context of a connection that is beyond the limit.
func (l *connectionLimiter) accept(ctx context.Context, conn net.Conn) context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	refusal := l.quota.Take(1)
	if refusal != nil {
		l.closeIdlest()
		refusal = l.quota.Take(1)
	}
	switch {
	case refusal == nil:
		l.counted[conn] = l.idle.PushBack(idleConn{conn, time.Now()})
		return ctx
	case len(l.surplus) < maxSurplus:
		l.surplus[conn] = time.AfterFunc(surplusTimeout, func() { conn.Close() })
	default:
		conn.Close()
	}
	return context.WithValue(ctx, refusalKey{}, refusal)
}

// track is the server's ConnState. It notes which connections are idle, and frees the place of one that has closed.
func (l *connectionLimiter) track(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	element, counted := l.counted[conn]
	if counted && state != http.StateNew {
		l.idle.Remove(element) // It may have been removed before, which is harmless.
	}
	if counted && state == http.StateIdle {
		l.counted[conn] = l.idle.PushBack(idleConn{conn, time.Now()})
	}
	if state != http.StateClosed {
		return
	}
	if counted {
		l.quota.GiveBack(1)
	} else if closer := l.surplus[conn]; closer != nil {
		closer.Stop()
	}
	delete(l.counted, conn)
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
	if slices.Contains([]string{"/v1/health", "/v1/health/live", "/metrics"}, r.URL.Path) {
		return nil
	}
	return refusal
}
