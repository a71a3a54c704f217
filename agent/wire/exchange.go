// Package wire holds what the agent's HTTP APIs have in common: reading a request, calling the servers, and replying.
package wire

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Exchange is one request and its reply.
type Exchange struct {
	Writer  http.ResponseWriter
	Request *http.Request
	Query   url.Values
	Servers transport.Caller
	Logger  hclog.Logger
	// Bad is the first fault found in the request. Ask returns it, so that readers of parameters need not.
	Bad error
	// Status is the one that Send gave. Any other reply has 200.
	Status int
	// Bodies counts the bytes of the bodies that the agent holds, of which held are this request's.
	Bodies *transport.Quota
	held   int
}

// Front turns a route into a handler that says who is calling, keeps web pages out, and counts the request.
// serve either replies, or returns the error that refuse replies with.
type Front func(serve func(*Exchange) error, refuse func(*Exchange, *msg.Error)) http.Handler

// Context carries the caller's token, and ends when the caller or the agent goes.
func (x *Exchange) Context() context.Context { return x.Request.Context() }

// Ask calls a method of the servers, unless the request has a fault.
func Ask[Request, Reply any](x *Exchange, method transport.Method[Request, Reply], request *Request) (*Reply, error) {
	if x.Bad != nil {
		return nil, x.Bad
	}
	return method.Call(x.Context(), x.Servers, request)
}

// Faultf notes a fault of the request.
func (x *Exchange) Faultf(format string, args ...any) {
	x.Bad = cmp.Or(x.Bad, error(msg.Errorf(msg.CodeInvalid, format, args...)))
}

// Reject notes that a parameter is not what it must be.
func (x *Exchange) Reject(name, want string) {
	x.Faultf("?%s= must be %s, not %.80q", name, want, x.Query.Get(name))
}

// Flag reads a parameter that is true if it has no value.
func (x *Exchange) Flag(name string, absent bool) bool {
	if !x.Query.Has(name) {
		return absent
	}
	value, err := strconv.ParseBool(cmp.Or(x.Query.Get(name), "true"))
	if err != nil {
		x.Reject(name, "true or false")
	}
	return value
}

// JSONFault words a decoder's error without Go's types.
func JSONFault(err error) string {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return "unexpected " + mismatch.Value + " in " + cmp.Or(mismatch.Field, "its place")
	}
	return strings.TrimPrefix(err.Error(), "json: ")
}

// SmallBodyBytes is how much of each body is not counted, so that actions and usual files pass during a flood of large ones.
const SmallBodyBytes = 16 << 10

// mostDiscarded is how much of a refused body is read. The sender of more may see only a closed connection.
const mostDiscarded = 256 << 20

// Body reads the request's body, which counts against Bodies until Finish.
func (x *Exchange) Body() ([]byte, error) {
	return x.readBody(limits.RequestBytes, func(body io.Reader) io.Reader { return &countedBody{x: x, body: body} })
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
	return x.readBody(limits.BackupBytes, func(body io.Reader) io.Reader { return body })
}

func (x *Exchange) readBody(limit limits.Limit, wrap func(io.Reader) io.Reader) ([]byte, error) {
	over := tooLarge(limit, "the request's body")
	if length := x.Request.ContentLength; length > int64(limit.Max) {
		// A caller that has sent Expect waits for the word to go on.
		if length <= mostDiscarded && x.Request.Header.Get("Expect") == "" {
			x.discardBody()
		}
		return nil, over
	}
	data, err := io.ReadAll(wrap(http.MaxBytesReader(x.Writer, x.Request.Body, int64(limit.Max))))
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
