package transport

import (
	"context"
	"errors"
	"net"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// A call whose request is a msg.Streamer exchanges parts before its reply. The handler's side sends a replyHead
// that has a part, and the caller's side answers each with a part. Neither has a timeout of its own: the session notices
// a dead peer, and the agent that talks to the user notices a stalled one.

// exchangeError is the failure of the caller's own Exchange, as opposed to that of the connection.
type exchangeError struct{ error }

// answerPart runs the caller's side of one exchange.
func answerPart(stream net.Conn, request msg.Streamer, part msg.Part) error {
	if request == nil || request.Streamed().Exchange == nil {
		return errors.New("the peer sent a part to a call without a stream")
	}
	answer, err := request.Streamed().Exchange(part)
	if err != nil {
		return exchangeError{err}
	}
	return writeFrame(stream, answer)
}

// remoteCaller is the handler's side of a stream.
type remoteCaller struct {
	// ctx is cancelled when the caller hangs up.
	ctx     context.Context
	stream  net.Conn
	answers chan msg.Part
}

// attachCaller makes the exchanges of a request go over stream. It returns a function that reads the answers until the caller hangs up.
func attachCaller(ctx context.Context, stream net.Conn, request msg.Streamer) (readAnswers func()) {
	c := &remoteCaller{ctx: ctx, stream: stream, answers: make(chan msg.Part, 1)}
	request.Streamed().Exchange = c.exchange
	return c.readAnswers
}

func (c *remoteCaller) exchange(part msg.Part) (msg.Part, error) {
	defer memory.Of(c.ctx).AwaitReader()()
	if err := writeFrame(c.stream, replyHead{Part: &part}); err != nil {
		return msg.Part{}, msg.Errorf(msg.CodeUnavailable, "the caller has gone: %v", err)
	}
	select {
	case answer := <-c.answers:
		return answer, nil
	case <-c.ctx.Done():
		return msg.Part{}, c.ctx.Err()
	}
}

func (c *remoteCaller) readAnswers() {
	for {
		var answer msg.Part
		if err := readFrame(c.stream, limits.RPCMessageBytes, &answer); err != nil {
			return
		}
		select {
		case c.answers <- answer:
		default:
			return // The caller answers what nobody has asked.
		}
	}
}
