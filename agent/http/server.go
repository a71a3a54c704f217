// Package http serves Weir's own HTTP API. It holds no state: each route calls the servers' methods,
// and shapes the rows that come back into the types of package api.
package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/agent/metrics"
	"github.com/weirflow/weir/rpc/transport"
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

// Config is what the API is served from.
type Config struct {
	Servers transport.Caller
	Version string
	// Health returns nil if the agent can do its work, and else the reason.
	Health func() error
	// TLS, if set, is the only way in. NeedsToken refuses requests without a token even before the first is made.
	TLS        *tls.Config
	NeedsToken bool
	// Without tokens only the Owner is served, unless Insecure is set.
	Owner    Owner
	Insecure bool
	// Exposed is set if the port is not on loopback. Hosts are further names by which requests may call the agent.
	Exposed bool
	Hosts   []string
	// Metrics, if not set, are those of the process and of the API alone.
	Metrics *metrics.Registry
	Logger  hclog.Logger

	// Tests set these, to reach the limits with less.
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
	door := newDoor(cmp.Or(c.connections, transport.ConnectionQuota(limits.HTTPConnections, transport.HTTPFilesPercent)))
	s := &Server{cancel: cancel, stopped: make(chan struct{}), http: &http.Server{
		Handler:     newHandler(c),
		BaseContext: func(net.Listener) context.Context { return base },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return door.enter(c.Owner.attach(ctx, conn), conn)
		},
		ConnState:         door.note,
		ReadHeaderTimeout: limits.HeaderTimeout,
		ReadTimeout:       limits.RequestTimeout,
		WriteTimeout:      limits.ReplyTimeout, // A route that waits sets it anew.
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
