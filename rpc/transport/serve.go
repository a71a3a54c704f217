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
	// mostRefusals bounds the calls beyond the limit that are being told so. Further ones wait for their turn.
	mostRefusals = 64
	// replyPartBytes is how much of a reply the caller must take within limits.StallTimeout.
	replyPartBytes = 256 << 10
)

// Serve answers the peer's calls from methods, and returns once the session and all those calls are over.
// vouch turns the origin that a call claims into one that can be believed.
func (s *Session) Serve(methods *Mux, vouch func(Origin) Origin, log hclog.Logger) {
	var calls sync.WaitGroup
	defer calls.Wait()
	defer s.Close()
	refusing := make(chan struct{}, mostRefusals)
	for {
		stream, err := s.mux.AcceptStream()
		if err != nil {
			return
		}
		if err := s.calls.Take(1); err != nil {
			refusing <- struct{}{}
			calls.Go(func() {
				defer func() { <-refusing }()
				sendReply(stream, turnAway(stream, err))
			})
			continue
		}
		calls.Go(func() {
			defer s.calls.GiveBack(1)
			sendReply(stream, answer(stream, methods, vouch, log))
		})
	}
}

// sendReply closes the stream.
func sendReply(stream net.Conn, message []byte) {
	defer stream.Close()
	for part := range slices.Chunk(message, replyPartBytes) {
		_ = stream.SetWriteDeadline(time.Now().Add(limits.StallTimeout)) // It cannot fail.
		if _, err := stream.Write(part); err != nil {
			return
		}
	}
}

// turnAway hears a call out, since its caller reads nothing until it has sent all.
func turnAway(stream net.Conn, refusal error) []byte {
	if in := (watchedConn{stream, limits.StallTimeout}); readFrame(in, limits.RPCHeadBytes, new(callHead)) != nil || skipFrame(in) != nil {
		return nil
	}
	return refusalFrame(refusal)
}

// answer returns the frames to reply with, or nil if nobody would read them.
func answer(stream net.Conn, methods *Mux, vouch func(Origin) Origin, log hclog.Logger) (message []byte) {
	in := watchedConn{stream, limits.StallTimeout}
	var head callHead
	if readFrame(in, limits.RPCHeadBytes, &head) != nil {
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
		_ = skipFrame(in) // As in turnAway.
		return refusalFrame(err)
	}
	request, reply := h.messages()
	if err := readFrame(in, limits.RPCMessageBytes, request); err != nil {
		return refusalFrame(fmt.Errorf("reading a request of %s: %w", head.Method, err))
	}

	_ = stream.SetReadDeadline(time.Time{}) // It cannot fail.
	ctx, cancel := context.WithCancel(WithOrigin(context.Background(), vouch(head.Origin)))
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
		message, err = frames(replyHead{}, reply)
	}
	if err != nil {
		return refusalFrame(err)
	}
	return message
}

func refusalFrame(err error) []byte {
	message, _ := frames(replyHead{coded(err)}) // An error always encodes.
	return message
}

func coded(err error) *msg.Error {
	if known, ok := errors.AsType[*msg.Error](err); ok {
		return known
	}
	return msg.Errorf(msg.CodeInternal, "%v", err)
}
