package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/yamux"

	"github.com/weirflow/weir/rpc/memory"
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

type replyHead struct {
	Err *msg.Error
	// Part is set if this is not yet the reply; see stream.go.
	Part *msg.Part `codec:",omitempty"`
}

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

	streamer, _ := request.(msg.Streamer)
	refusal, err := roundTrip(ctx, stream, message, streamer, reply)
	if own, ok := errors.AsType[exchangeError](err); ok {
		return own.error
	}
	_, readOnly := request.(msg.Query)
	short, noMemory := errors.AsType[noMemoryError](err)
	switch {
	case err == nil && refusal == nil:
		return nil
	case err == nil:
		return refusal
	case ctx.Err() != nil && readOnly:
		return ctx.Err()
	case ctx.Err() != nil:
		return msg.OutcomeUnknown(context.Cause(ctx))
	case noMemory && readOnly:
		return short.error
	case noMemory:
		return msg.OutcomeUnknown(short.error)
	case readOnly:
		return msg.Cutf("the connection to %s broke: %v", s.peer, err)
	}
	return msg.OutcomeUnknown(fmt.Errorf("the connection to %s broke: %w", s.peer, err))
}

// roundTrip sends a call and decodes its reply. It returns the peer's refusal and the connection's failure apart.
// streamer is nil unless the request is one.
func roundTrip(ctx context.Context, stream net.Conn, message []byte, streamer msg.Streamer, reply any) (*msg.Error, error) {
	if _, err := stream.Write(message); err != nil {
		return nil, err
	}
	for {
		var head replyHead
		if err := readMessage(ctx, stream, &head); err != nil || head.Err != nil {
			return head.Err, err
		}
		if head.Part == nil {
			return nil, readMessage(ctx, stream, reply)
		}
		// Take the memory for a full part at the first, so that a stream which has begun does not have to wait.
		if err := memory.Of(ctx).Need(ctx, memory.Copies*limits.StreamPartBytes); err != nil {
			return nil, noMemoryError{error: err}
		}
		if err := answerPart(stream, streamer, *head.Part); err != nil {
			return nil, err
		}
	}
}

// abort ends a stream's pending reads and writes, which closing it does not.
func abort(stream net.Conn) { _ = stream.SetDeadline(time.Unix(1, 0)) }

const (
	// maxRefusals bounds how many calls beyond the limit are being refused at once. Further ones wait for their turn.
	maxRefusals = 64
	// replyPartBytes is how much of a reply the caller must take within limits.StallTimeout.
	replyPartBytes = 256 << 10
)

// Serve answers the peer's calls from methods, and returns once the session and all those calls are over.
// verifyOrigin turns the origin that a call claims into one that can be trusted.
func (s *Session) Serve(methods *Mux, verifyOrigin func(Origin) Origin, log hclog.Logger) {
	var calls sync.WaitGroup
	defer calls.Wait()
	defer s.Close()
	refusing := make(chan struct{}, maxRefusals)
	for {
		stream, err := s.mux.AcceptStream()
		if err != nil {
			return
		}
		if err := s.calls.Take(1); err != nil {
			refusing <- struct{}{}
			calls.Go(func() {
				defer func() { <-refusing }()
				defer stream.Close()
				sendReply(stream, nil, refuseCall(stream, err))
			})
			continue
		}
		calls.Go(func() {
			defer s.calls.GiveBack(1)
			serveCall(stream, methods, verifyOrigin, log)
		})
	}
}

// sendReply writes a reply, whose memory is in account.
func sendReply(stream net.Conn, account *memory.Account, message []byte) {
	for part := range slices.Chunk(message, replyPartBytes) {
		_ = stream.SetWriteDeadline(time.Now().Add(limits.StallTimeout)) // It cannot fail.
		done := account.AwaitReader()
		_, err := stream.Write(part)
		done()
		if err != nil {
			return
		}
	}
}

// refuseCall returns the frame of a refusal. It reads the call first, since the caller reads nothing until it has sent all.
func refuseCall(stream net.Conn, refusal error) []byte {
	in := idleTimeoutConn{stream, limits.StallTimeout}
	if err := readFrame(in, limits.RPCHeadBytes, new(callHead)); err != nil {
		return nil
	}
	if err := skipFrame(in); err != nil {
		return nil
	}
	return refusalFrame(refusal)
}

// serveCall answers a call and closes its stream.
func serveCall(stream net.Conn, methods *Mux, verifyOrigin func(Origin) Origin, log hclog.Logger) {
	defer stream.Close()
	var head callHead
	if err := readFrame(idleTimeoutConn{stream, limits.StallTimeout}, limits.RPCHeadBytes, &head); err != nil {
		return
	}
	ctx := WithOrigin(context.Background(), verifyOrigin(head.Origin))
	var account *memory.Account
	if user := head.Origin.User; user != nil {
		ctx, account = methods.Memory.Open(ctx, user.Token, func() { abort(stream) })
		defer account.Release()
	}
	sendReply(stream, account, runCall(ctx, stream, methods, head.Method, log))
}

// runCall reads a request and runs its handler. It returns the frames of the reply, or nil if the caller has gone.
func runCall(ctx context.Context, stream net.Conn, methods *Mux, method string, log hclog.Logger) (message []byte) {
	in := idleTimeoutConn{stream, limits.StallTimeout}
	defer func() {
		if cause := recover(); cause != nil {
			log.Error("a call panicked", "method", method, "error", cause, "stack", string(debug.Stack()))
			message = refusalFrame(fmt.Errorf("%s failed: %v", method, cause))
		}
	}()
	h, err := methods.find(method)
	if err != nil {
		_ = skipFrame(in) // The caller reads no reply until it has sent its request.
		return refusalFrame(err)
	}
	request, reply := h.messages()
	err = readMessage(ctx, in, request)
	if short, noMemory := errors.AsType[noMemoryError](err); noMemory {
		_, _ = io.CopyN(io.Discard, in, short.length)
		return refusalFrame(short.error)
	} else if err != nil {
		return refusalFrame(fmt.Errorf("reading a request of %s: %w", method, err))
	}

	_ = stream.SetReadDeadline(time.Time{}) // It cannot fail.
	ctx, cancel := context.WithCancel(ctx)
	memory.Of(ctx).About(request)
	// Nothing follows an ordinary request, so a read returns when the caller hangs up.
	awaitHangUp := func() { _, _ = stream.Read(make([]byte, 1)) }
	if streamer, ok := request.(msg.Streamer); ok {
		awaitHangUp = attachCaller(ctx, stream, streamer)
	}
	go func() {
		awaitHangUp()
		cancel()
		abort(stream)
	}()
	err = h.serve(ctx, request, reply)
	if ctx.Err() != nil {
		return nil
	}
	if err == nil {
		message, err = encodeFrames(replyHead{}, reply)
	}
	if err != nil {
		return refusalFrame(err)
	}
	return message
}

func refusalFrame(err error) []byte {
	message, _ := encodeFrames(replyHead{Err: withCode(err)}) // An error always encodes.
	return message
}

// withCode returns the *msg.Error in err, and treats any other error as an internal one.
func withCode(err error) *msg.Error {
	if known, ok := errors.AsType[*msg.Error](err); ok {
		return known
	}
	return msg.Errorf(msg.CodeInternal, "%v", err)
}
