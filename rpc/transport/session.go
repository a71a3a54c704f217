package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/yamux"

	"github.com/weirflow/weir/structs"
)

// The dialer pings, and both ends hang up on silence. A parked query could not tell a frozen peer from a quiet state.
const (
	pingInterval = 750 * time.Millisecond
	// dialerPatience is the shorter, since the dialer has other servers to turn to.
	dialerPatience   = 3 * time.Second
	acceptorPatience = 10 * time.Second
)

// Session is a connection on which both ends can call, each call on a yamux stream of its own.
// The caller sends a callHead and the request, and gets a replyHead and, unless that has an error, the reply.
// It cancels a call by closing the stream.
type Session struct {
	mux  *yamux.Session
	peer string
}

type callHead struct {
	Method string
	Origin Origin
}

type replyHead struct{ Err *structs.Error }

// Accepted starts a session on a connection that Accept returned.
func Accepted(conn net.Conn) *Session { return newSession(conn, false) }

func newSession(conn net.Conn, dialed bool) *Session {
	config := yamux.DefaultConfig()
	config.LogOutput, config.StreamCloseTimeout = io.Discard, acceptorPatience
	config.EnableKeepAlive, config.KeepAliveInterval = dialed, pingInterval
	start, patience := yamux.Server, acceptorPatience
	if dialed {
		start, patience = yamux.Client, dialerPatience
	}
	mux, _ := start(watchedConn{gather(conn), patience}, config) // It fails only on a bad config.
	return &Session{mux: mux, peer: conn.RemoteAddr().String()}
}

// watchedConn fails a read that has waited too long.
type watchedConn struct {
	net.Conn
	patience time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.patience)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// Close breaks off every call, in both directions.
func (s *Session) Close() error { return s.mux.Close() }

// Call implements Caller. A call that is cut off is refused as Elsewhere if it cannot have changed anything.
func (s *Session) Call(ctx context.Context, method string, request, reply any) error {
	message, err := frames(callHead{method, OriginOf(ctx)}, request)
	if err != nil {
		return structs.Errorf(structs.CodeInternal, "%v", err)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	stream, err := s.mux.OpenStream()
	if err != nil {
		return structs.Elsewheref("the connection to %s is closed", s.peer)
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { abort(stream) })()

	refusal, err := exchange(stream, message, reply)
	_, harmless := request.(structs.Query)
	switch {
	case err == nil && refusal == nil:
		return nil
	case err == nil:
		return refusal
	case ctx.Err() != nil && harmless:
		return ctx.Err()
	case ctx.Err() != nil:
		return structs.OutcomeUnknown(context.Cause(ctx))
	case harmless:
		return structs.Cutf("the connection to %s broke: %v", s.peer, err)
	}
	return structs.OutcomeUnknown(fmt.Errorf("the connection to %s broke: %w", s.peer, err))
}

func exchange(stream net.Conn, message []byte, reply any) (*structs.Error, error) {
	if _, err := stream.Write(message); err != nil {
		return nil, err
	}
	var head replyHead
	if err := readFrame(stream, maxBodyBytes, &head); err != nil || head.Err != nil {
		return head.Err, err
	}
	return nil, readFrame(stream, maxBodyBytes, reply)
}

// abort ends a stream's pending reads and writes, which closing it does not.
func abort(stream net.Conn) { _ = stream.SetDeadline(time.Unix(1, 0)) }

// Serve answers the peer's calls from methods, and returns once the session and all those calls are over.
// vouch turns the origin that a call claims into one that can be believed.
func (s *Session) Serve(methods *Mux, vouch func(Origin) Origin, log hclog.Logger) {
	var calls sync.WaitGroup
	defer calls.Wait()
	defer s.Close()
	for {
		stream, err := s.mux.AcceptStream()
		if err != nil {
			return
		}
		calls.Go(func() {
			defer stream.Close()
			if message := answer(stream, methods, vouch, log); message != nil {
				_, _ = stream.Write(message) // The caller has gone if it fails.
			}
		})
	}
}

// answer returns the frames to reply with, or nil if nobody would read them.
func answer(stream net.Conn, methods *Mux, vouch func(Origin) Origin, log hclog.Logger) (message []byte) {
	var head callHead
	if readFrame(stream, maxHeadBytes, &head) != nil {
		return nil
	}
	defer func() {
		if cause := recover(); cause != nil {
			log.Error("a call panicked", "method", head.Method, "error", cause, "stack", string(debug.Stack()))
			message = refusalFrame(fmt.Errorf("%s failed: %v", head.Method, cause))
		}
	}()
	h, err := methods.find(head.Method)
	if err != nil {
		return refusalFrame(err)
	}
	request, reply := h.messages()
	if err := readFrame(stream, maxBodyBytes, request); err != nil {
		return refusalFrame(fmt.Errorf("reading a request of %s: %w", head.Method, err))
	}

	ctx, cancel := context.WithCancel(WithOrigin(context.Background(), vouch(head.Origin)))
	go func() {
		// Nothing follows the request, so this returns when the caller hangs up.
		_, _ = stream.Read(make([]byte, 1))
		cancel()
		abort(stream)
	}()
	if err = h.serve(ctx, request, reply); ctx.Err() != nil {
		return nil
	}
	if err == nil {
		message, err = frames(replyHead{}, reply)
	}
	if err != nil {
		return refusalFrame(err)
	}
	return message
}

func refusalFrame(err error) []byte {
	coded, ok := errors.AsType[*structs.Error](err)
	if !ok {
		coded = structs.Errorf(structs.CodeInternal, "%v", err)
	}
	message, _ := frames(replyHead{coded}) // An error always encodes.
	return message
}
