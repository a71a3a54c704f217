package wire

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Upload reads a request's body that may go on for as long as the caller keeps sending. Any error but io.EOF is a *msg.Error.
type Upload struct {
	x   *Exchange
	err error
}

// Upload returns the body, which then has no limit and does not count against Bodies. The caller's rights must be checked before it is read.
func (x *Exchange) Upload() *Upload { return &Upload{x: x} }

func (u *Upload) Read(p []byte) (n int, _ error) {
	// After the body's end net/http watches the connection, and a deadline would cancel the request.
	if u.err != nil {
		return 0, u.err
	}
	_ = http.NewResponseController(u.x.Writer).SetReadDeadline(time.Now().Add(limits.StreamTimeout)) // The read reports a closed connection.
	n, u.err = u.x.Request.Body.Read(p)
	if u.err != nil && !errors.Is(u.err, io.EOF) {
		u.err = msg.Errorf(msg.CodeInvalid, "reading the request's body: %v", u.err)
	}
	return n, u.err
}

// Discard reads on in a body that has been refused, so that the caller gets to see the refusal.
func (u *Upload) Discard() { _, _ = io.CopyN(io.Discard, u, maxDiscardBytes) }
