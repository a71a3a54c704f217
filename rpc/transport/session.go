package transport

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// The dialer pings, and both ends hang up on silence. Otherwise a parked query could not tell a frozen peer from a quiet cluster.
const (
	pingInterval = 750 * time.Millisecond
	// dialerIdleTimeout is shorter than a server's timeout, since the dialer has other servers to turn to.
	dialerIdleTimeout = 3 * time.Second
)

// Session is a connection on which both ends can call, each call on a yamux stream of its own.
// The caller sends a callHead and the request, and gets a replyHead and, unless that has an error, the reply.
// It cancels a call by closing the stream.
type Session struct {
	mux  *yamux.Session
	peer string
	// calls counts the peer's calls that are being served.
	calls *Quota
}

type callHead struct {
	Method string
	Origin Origin
}

type replyHead struct{ Err *msg.Error }

// Accepted starts a session on a connection that Accept returned.
func Accepted(conn net.Conn) *Session { return newSession(conn, false) }

func newSession(conn net.Conn, dialed bool) *Session {
	config := yamux.DefaultConfig()
	config.LogOutput, config.StreamCloseTimeout = io.Discard, limits.SilenceTimeout
	config.EnableKeepAlive, config.KeepAliveInterval = dialed, pingInterval
	start, timeout := yamux.Server, limits.SilenceTimeout
	if dialed {
		start, timeout = yamux.Client, dialerIdleTimeout
	}
	mux, _ := start(idleTimeoutConn{newBatchingConn(conn), timeout}, config) // It fails only on a bad config.
	return &Session{mux: mux, peer: conn.RemoteAddr().String(), calls: NewQuota(limits.RPCCalls, "the number of open calls between two agents")}
}

// idleTimeoutConn fails a read that has waited longer than timeout.
type idleTimeoutConn struct {
	net.Conn
	timeout time.Duration
}

func (c idleTimeoutConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// Close interrupts every call, in both directions.
func (s *Session) Close() error { return s.mux.Close() }

// Call implements Caller. An interrupted query is refused as Elsewhere, and an interrupted write has an unknown outcome.
func (s *Session) Call(ctx context.Context, method string, request, reply any) error {
	message, err := encodeFrames(callHead{method, OriginOf(ctx)}, request)
	if err != nil {
		return withCode(err)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	stream, err := s.mux.OpenStream()
	if err != nil {
		return msg.Elsewheref("the connection to %s is closed", s.peer)
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { abort(stream) })()

	refusal, err := roundTrip(stream, message, reply)
	_, readOnly := request.(msg.Query)
	switch {
	case err == nil && refusal == nil:
		return nil
	case err == nil:
		return refusal
	case ctx.Err() != nil && readOnly:
		return ctx.Err()
	case ctx.Err() != nil:
		return msg.OutcomeUnknown(context.Cause(ctx))
	case readOnly:
		return msg.Cutf("the connection to %s broke: %v", s.peer, err)
	}
	return msg.OutcomeUnknown(fmt.Errorf("the connection to %s broke: %w", s.peer, err))
}

// roundTrip sends a call and decodes its reply. It returns the peer's refusal and the connection's failure apart.
func roundTrip(stream net.Conn, message []byte, reply any) (*msg.Error, error) {
	if _, err := stream.Write(message); err != nil {
		return nil, err
	}
	var head replyHead
	if err := readFrame(stream, limits.RPCMessageBytes, &head); err != nil || head.Err != nil {
		return head.Err, err
	}
	return nil, readFrame(stream, limits.RPCMessageBytes, reply)
}

// abort ends a stream's pending reads and writes, which closing it does not.
func abort(stream net.Conn) { _ = stream.SetDeadline(time.Unix(1, 0)) }
