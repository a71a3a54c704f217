package wire

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

var statuses = map[msg.Code]int{
	msg.CodeInvalid:        http.StatusBadRequest,
	msg.CodeUnauthorized:   http.StatusUnauthorized,
	msg.CodeForbidden:      http.StatusForbidden,
	msg.CodeNotFound:       http.StatusNotFound,
	msg.CodeAlreadyExists:  http.StatusConflict,
	msg.CodeConflict:       http.StatusConflict,
	msg.CodeTooLarge:       http.StatusRequestEntityTooLarge,
	msg.CodeOverloaded:     http.StatusTooManyRequests,
	msg.CodeUnavailable:    http.StatusServiceUnavailable,
	msg.CodeOutcomeUnknown: http.StatusGatewayTimeout,
}

func StatusOf(code msg.Code) int { return cmp.Or(statuses[code], http.StatusInternalServerError) }

// NewEncoder returns a JSON encoder that leaves <, > and & unescaped. Commands are full of them, and no reply is ever read as HTML.
func NewEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// Reply sends body as a success, unless err is set. It then returns err, for the route to return.
func (x *Exchange) Reply(body any, err error) error {
	if err != nil {
		return err
	}
	return x.Send(http.StatusOK, body)
}

// Send sends a body as JSON, while it encodes it. It returns an error only if it has sent nothing, and otherwise aborts the reply.
func (x *Exchange) Send(status int, body any) error {
	part := replyParts.Get().(*bytes.Buffer)
	defer replyParts.Put(part)
	part.Reset()
	out := &replyWriter{x: x, status: status, part: part}
	err := WriteJSON(out, body)
	switch {
	case err == nil:
		out.end()
	case !out.begun:
		return err
	case out.failure == nil:
		x.Abort(err)
	}
	return nil // If a write has failed, the caller has gone, and there is nobody to tell.
}

// replyPartBytes is how much of a reply is written at a time. A reply that is no longer is sent with its length.
const replyPartBytes = 256 << 10

var replyParts = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// replyWriter gathers a reply in parts. It sends the header only with the first, so an early failure can still be refused properly.
type replyWriter struct {
	x       *Exchange
	status  int
	part    *bytes.Buffer
	begun   bool
	failure error
}

func (w *replyWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0 && w.failure == nil; {
		n := min(len(rest), replyPartBytes-w.part.Len())
		w.part.Write(rest[:n])
		rest = rest[n:]
		if w.part.Len() == replyPartBytes {
			w.flush(limits.StreamTimeout)
		}
	}
	return len(p), w.failure
}

func (w *replyWriter) end() {
	w.part.WriteByte('\n')
	if w.begun {
		w.flush(limits.StreamTimeout)
		return
	}
	w.x.Writer.Header().Set("Content-Length", strconv.Itoa(w.part.Len()))
	w.flush(limits.ReplyTimeout)
}

func (w *replyWriter) flush(timeout time.Duration) {
	if !w.begun {
		header := w.x.Writer.Header()
		header.Set("Content-Type", "application/json")
		switch w.status {
		case http.StatusTooManyRequests:
			header.Set("Retry-After", "1")
		case http.StatusUnauthorized:
			header.Set("WWW-Authenticate", "Bearer")
		}
		w.begun, w.x.Status = true, w.status
		w.x.Writer.WriteHeader(w.status)
	}
	_, w.failure = w.x.write(w.part.Bytes(), timeout)
	w.part.Reset()
}

// write writes bytes that the caller must take within a timeout, or sooner if another request waits for this one's memory.
func (x *Exchange) write(p []byte, timeout time.Duration) (int, error) {
	x.SetWriteTimeout(timeout)
	defer x.Memory.AwaitReader()()
	return x.Writer.Write(p)
}

// SetWriteTimeout sets the time within which the caller must read what is written next.
func (x *Exchange) SetWriteTimeout(d time.Duration) {
	_ = http.NewResponseController(x.Writer).SetWriteDeadline(time.Now().Add(d)) // The write reports a closed connection.
}

// Finish must be called once the route has returned. It releases the body and the memory, and leaves net/http time to end the reply.
func (x *Exchange) Finish() {
	x.releaseBody()
	x.Memory.Release()
	x.SetWriteTimeout(limits.ReplyTimeout)
}

// Stream writes a reply that may go on for as long as the caller keeps reading.
type Stream struct{ x *Exchange }

func (x *Exchange) Stream() Stream { return Stream{x} }

func (s Stream) Write(p []byte) (int, error) { return s.x.write(p, limits.StreamTimeout) }

// Flush sends what has been written.
func (s Stream) Flush() error {
	s.x.SetWriteTimeout(limits.StreamTimeout)
	defer s.x.Memory.AwaitReader()()
	return http.NewResponseController(s.x.Writer).Flush()
}

// Classify gives any error a code, and logs those that are Weir's own fault.
func (x *Exchange) Classify(err error) *msg.Error {
	coded, ok := errors.AsType[*msg.Error](err)
	if !ok && x.Context().Err() != nil {
		return msg.Errorf(msg.CodeUnavailable, "%v", context.Cause(x.Context()))
	}
	if !ok {
		coded = msg.Errorf(msg.CodeInternal, "%v", err)
	}
	if coded.Code == msg.CodeInternal {
		x.Logger.Error("a request failed", "method", x.Request.Method, "path", x.Request.URL.Path, "error", err)
	}
	return coded
}

// Abort ends a reply that has begun by breaking the connection, so that the caller cannot take a part for the whole.
func (x *Exchange) Abort(err error) {
	x.Logger.Warn("a reply broke off", "path", x.Request.URL.Path, "error", err)
	panic(http.ErrAbortHandler)
}

// SendArtifact streams an artifact as it is stored, part by part. A task wrote it, so the headers make a browser save it and never run it.
func (x *Exchange) SendArtifact(request msg.StepArtifactRequest) error {
	reply, err := Ask(x, transport.WorkflowArtifact, new(request))
	if err != nil {
		return err
	}
	header := x.Writer.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": reply.Artifact.File()}))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	// Pin the later parts to this very artifact, in case a retry replaces it meanwhile.
	request.Step, request.ArgoID, request.SHA256 = reply.Step, "", reply.Artifact.SHA256
	for {
		if _, err := x.write(reply.Part.Data, limits.ReplyTimeout); err != nil || !reply.Part.More || x.Request.Method == http.MethodHead {
			return nil
		}
		request.Offset += int64(len(reply.Part.Data))
		if reply, err = Ask(x, transport.WorkflowArtifact, new(request)); err != nil {
			x.Abort(err)
		}
	}
}
