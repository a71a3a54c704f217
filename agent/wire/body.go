package wire

import (
	"errors"
	"io"
	"net/http"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// SmallBodyBytes is how much of each body is not counted, so that actions and usual files pass during a flood of large ones.
const SmallBodyBytes = 16 << 10

// Body reads the request's body, which counts against Bodies until Finish.
func (x *Exchange) Body() ([]byte, error) {
	return x.read(limits.RequestBytes, func(body io.Reader) io.Reader { return &countedBody{x: x, body: body} })
}

// Backup reads a body that may be larger than all others together. The caller's rights must have been checked.
func (x *Exchange) Backup() ([]byte, error) {
	return x.read(limits.BackupBytes, func(body io.Reader) io.Reader { return body })
}

func (x *Exchange) read(limit limits.Limit, through func(io.Reader) io.Reader) ([]byte, error) {
	tooLarge := structs.Errorf(structs.CodeTooLarge, "%v", &limits.ExceededError{Limit: limit, What: "the request's body"})
	if x.Request.ContentLength > int64(limit.Max) {
		return nil, tooLarge
	}
	body := http.MaxBytesReader(x.Writer, x.Request.Body, int64(limit.Max))
	data, err := io.ReadAll(through(body))
	if err == nil {
		return data, nil
	}
	x.releaseBody()
	if refusal, ok := errors.AsType[*structs.Error](err); ok {
		// Many clients read no reply until they have sent everything.
		_, _ = io.Copy(io.Discard, body)
		return nil, refusal
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	return nil, structs.Errorf(structs.CodeInvalid, "reading the request's body: %v", err)
}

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
		if _, err := Ask(x, transport.TokenAccess, &structs.AccessRequest{}); err != nil {
			return err
		}
	}
	if err := x.Bodies.Take(bytes); err != nil {
		return err
	}
	x.held += bytes
	return nil
}
