package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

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
				sendReply(stream, refuseCall(stream, err))
			})
			continue
		}
		calls.Go(func() {
			defer s.calls.GiveBack(1)
			sendReply(stream, serveCall(stream, methods, verifyOrigin, log))
		})
	}
}

// sendReply writes a reply and closes the stream.
func sendReply(stream net.Conn, message []byte) {
	defer stream.Close()
	for part := range slices.Chunk(message, replyPartBytes) {
		_ = stream.SetWriteDeadline(time.Now().Add(limits.StallTimeout)) // It cannot fail.
		if _, err := stream.Write(part); err != nil {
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

// serveCall reads a call and runs its handler. It returns the frames of the reply, or nil if the caller has gone.
func serveCall(stream net.Conn, methods *Mux, verifyOrigin func(Origin) Origin, log hclog.Logger) (message []byte) {
	in := idleTimeoutConn{stream, limits.StallTimeout}
	var head callHead
	if err := readFrame(in, limits.RPCHeadBytes, &head); err != nil {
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
		_ = skipFrame(in) // The caller reads no reply until it has sent its request.
		return refusalFrame(err)
	}
	request, reply := h.messages()
	if err := readFrame(in, limits.RPCMessageBytes, request); err != nil {
		return refusalFrame(fmt.Errorf("reading a request of %s: %w", head.Method, err))
	}

	_ = stream.SetReadDeadline(time.Time{}) // It cannot fail.
	ctx, cancel := context.WithCancel(WithOrigin(context.Background(), verifyOrigin(head.Origin)))
	go func() {
		// Nothing follows the request, so this returns when the caller hangs up.
		_, _ = stream.Read(make([]byte, 1))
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
	message, _ := encodeFrames(replyHead{withCode(err)}) // An error always encodes.
	return message
}

// withCode returns the *msg.Error in err, and treats any other error as an internal one.
func withCode(err error) *msg.Error {
	if known, ok := errors.AsType[*msg.Error](err); ok {
		return known
	}
	return msg.Errorf(msg.CodeInternal, "%v", err)
}
