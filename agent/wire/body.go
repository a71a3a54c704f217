package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// SmallBodyBytes is how much of each body is not counted, so that actions and usual files pass during a flood of large ones.
const SmallBodyBytes = 16 << 10

// mostDiscarded is how much of a refused body is read. The sender of more may see only a closed connection.
const mostDiscarded = 256 << 20

// Body reads the request's body, which counts against Bodies until Finish.
func (x *Exchange) Body() ([]byte, error) {
	return x.read(limits.RequestBytes, func(body io.Reader) io.Reader { return &countedBody{x: x, body: body} })
}

// JSONBody is Body without the space around it, and with a limit on its keys and values, each of which takes far more memory than text.
func (x *Exchange) JSONBody(values limits.Limit) ([]byte, error) {
	data, err := x.Body()
	data = bytes.TrimSpace(data)
	if len(data) <= values.Max {
		return data, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for n := 0; n <= values.Max; {
		token, err := decoder.Token()
		if err != nil {
			return data, nil // It is the end, or a fault that the route's own decoder will word.
		}
		if token != json.Delim('}') && token != json.Delim(']') {
			n++
		}
	}
	return nil, tooLarge(values, "the number of values in the request's body")
}

func tooLarge(limit limits.Limit, what string) error {
	return msg.Errorf(msg.CodeTooLarge, "%v", &limits.ExceededError{Limit: limit, What: what})
}

// Backup reads a body that may be larger than all others together. The caller's rights must have been checked.
func (x *Exchange) Backup() ([]byte, error) {
	_ = http.NewResponseController(x.Writer).SetReadDeadline(time.Now().Add(limits.BackupTimeout)) // The read reports a closed connection.
	return x.read(limits.BackupBytes, func(body io.Reader) io.Reader { return body })
}

func (x *Exchange) read(limit limits.Limit, through func(io.Reader) io.Reader) ([]byte, error) {
	over := tooLarge(limit, "the request's body")
	if length := x.Request.ContentLength; length > int64(limit.Max) {
		// A caller that has sent Expect waits for the word to go on.
		if length <= mostDiscarded && x.Request.Header.Get("Expect") == "" {
			x.discardBody()
		}
		return nil, over
	}
	data, err := io.ReadAll(through(http.MaxBytesReader(x.Writer, x.Request.Body, int64(limit.Max))))
	if err == nil {
		return data, nil
	}
	x.releaseBody()
	x.discardBody()
	if refusal, ok := errors.AsType[*msg.Error](err); ok {
		return nil, refusal
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, over
	}
	return nil, msg.Errorf(msg.CodeInvalid, "reading the request's body: %v", err)
}

// discardBody lets a refusal be heard. Many clients read no reply until they have sent everything.
func (x *Exchange) discardBody() { _, _ = io.CopyN(io.Discard, x.Request.Body, mostDiscarded) }

func (x *Exchange) releaseBody() {
	if x.held > 0 {
		x.Bodies.GiveBack(x.held)
		x.held = 0
	}
}

// countedBody counts bytes as they arrive, so that a length which is only announced takes nothing from others.
type countedBody struct {
	x     *Exchange
	body  io.Reader
	bytes int
}

func (b *countedBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	b.bytes += n
	if more := b.bytes - SmallBodyBytes - b.x.held; more > 0 {
		if refusal := b.x.hold(more); refusal != nil {
			return 0, refusal
		}
	}
	return n, err
}

func (x *Exchange) hold(bytes int) error {
	if x.held == 0 {
		// A stranger must not use up the room.
		if _, err := Ask(x, transport.TokenAccess, &msg.AccessRequest{}); err != nil {
			return err
		}
	}
	if err := x.Bodies.Take(bytes); err != nil {
		return err
	}
	x.held += bytes
	return nil
}
