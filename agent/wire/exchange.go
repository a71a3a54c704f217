// Package wire holds what the native HTTP API and Argo's have in common: reading a request and calling the servers (exchange.go),
// reading a workflow of any size (workflow.go), and replying (reply.go) with JSON that is sent while it is made (json.go).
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
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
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
	// Bad is the first fault found in the request. Ask returns it, so code that reads parameters need not check for errors.
	Bad error
	// Status is the status that Send has sent. A reply written in another way has 200.
	Status int
	// Bodies counts the bytes of all request bodies that the agent holds in memory. held is this request's share.
	Bodies *transport.Quota
	held   int
	// Memory is the request's part of the agent's budget. Its context carries it too.
	Memory *memory.Account
}

// Begin must be called before the route. It opens the request's account in a budget.
func (x *Exchange) Begin(budget *memory.Budget) {
	var token string
	if user := transport.OriginOf(x.Context()).User; user != nil {
		token = user.Token
	}
	ctx, account := budget.Open(x.Context(), token, func() { x.SetWriteTimeout(-time.Second) })
	x.Request, x.Memory, x.Servers = x.Request.WithContext(ctx), account, accountingCaller{x.Servers}
}

// accountingCaller tells a request's account what the request is about, and empties it before a call that may block.
type accountingCaller struct{ servers transport.Caller }

func (c accountingCaller) Call(ctx context.Context, method string, request, reply any) error {
	account := memory.Of(ctx)
	if mayBlock(request) {
		account.Release()
	}
	account.About(request)
	return c.servers.Call(ctx, method, request, reply)
}

func mayBlock(request any) bool {
	if logs, ok := request.(*msg.StepLogsRequest); ok {
		return logs.Part.Wait > 0
	}
	query, reads := request.(msg.Query)
	return reads && query.Options().Index != 0
}

// Middleware turns a route into a handler, with the checks that every request goes through.
// serve either replies or returns an error, which refuse then sends.
type Middleware func(serve func(*Exchange) error, refuse func(*Exchange, *msg.Error)) http.Handler

// Context carries the caller's token. It is cancelled when the caller leaves or the agent shuts down.
func (x *Exchange) Context() context.Context { return x.Request.Context() }

// Ask calls a method of the servers, unless the request has a fault.
func Ask[Request, Reply any](x *Exchange, method transport.Method[Request, Reply], request *Request) (*Reply, error) {
	if x.Bad != nil {
		return nil, x.Bad
	}
	return method.Call(x.Context(), x.Servers, request)
}

// Faultf records a fault of the request in Bad, unless one is there already.
func (x *Exchange) Faultf(format string, args ...any) {
	x.Bad = cmp.Or(x.Bad, error(msg.Errorf(msg.CodeInvalid, format, args...)))
}

// Reject records that a parameter of the query is not what it must be.
func (x *Exchange) Reject(name, want string) {
	x.Faultf("?%s= must be %s, not %.80q", name, want, x.Query.Get(name))
}

// Regexp reads a parameter that is a regular expression. It returns nil if the parameter is absent or empty.
func (x *Exchange) Regexp(name string) *regexp.Regexp {
	text := x.Query.Get(name)
	if text == "" {
		return nil
	}
	compiled, err := regexp.Compile(text)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		x.Faultf("%s must be a regular expression in Go's syntax, and %.80q is not: %s", name, text, fault.Code)
	}
	return compiled
}

// Flag reads a boolean parameter, which is true if it is given without a value.
func (x *Exchange) Flag(name string, byDefault bool) bool {
	if !x.Query.Has(name) {
		return byDefault
	}
	value, err := strconv.ParseBool(cmp.Or(x.Query.Get(name), "true"))
	if err != nil {
		x.Reject(name, "true or false")
	}
	return value
}

// Time parses a time, and returns zero for none. what names it in a fault.
func (x *Exchange) Time(what, text string) structs.Time {
	if text == "" {
		return 0
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		x.Faultf("%s must be a time like 2026-01-31T03:00:00Z, not %.80q", what, text)
	}
	// A structs.Time spans only the years 1970 to 2262, and its zero means no time. Sub stops at the ends, where UnixNano would wrap around.
	return structs.Time(max(t.Sub(time.Unix(0, 0)), time.Microsecond))
}

// JSONFault describes a decoder's error without naming Go's types.
func JSONFault(err error) string {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return "unexpected " + mismatch.Value + " in " + cmp.Or(mismatch.Field, "its place")
	}
	return strings.TrimPrefix(err.Error(), "json: ")
}

// SmallBodyBytes is how much of each body does not count against the quota, so that small requests pass during a flood of large ones.
const SmallBodyBytes = 16 << 10

// maxDiscardBytes is how much of a refused body is read. A caller that sends more may see only a closed connection.
const maxDiscardBytes = 256 << 20

// Body reads the request's body, which counts against Bodies until Finish.
func (x *Exchange) Body() ([]byte, error) {
	limit := limits.RequestBytes
	exceeded := tooLarge(limit, "the request's body")
	if length := x.Request.ContentLength; length > int64(limit.Max) {
		// A caller that has sent Expect is waiting, and has no body in flight to discard.
		if length <= maxDiscardBytes && x.Request.Header.Get("Expect") == "" {
			x.discardBody()
		}
		return nil, exceeded
	}
	body := &countedBody{x: x, body: http.MaxBytesReader(x.Writer, x.Request.Body, int64(limit.Max))}
	data, err := io.ReadAll(body)
	if err == nil {
		// The body is yet to be decoded, or encoded for the leader.
		return data, x.Memory.Need(x.Context(), memory.Copies*len(data))
	}
	x.releaseBody()
	x.discardBody()
	if body.refusal != nil {
		return nil, body.refusal
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, exceeded
	}
	return nil, msg.Errorf(msg.CodeInvalid, "reading the request's body: %v", err)
}

// JSONBody is Body without surrounding space. It also limits the number of keys and values, which take far more memory once decoded.
func (x *Exchange) JSONBody(values limits.Limit) ([]byte, error) {
	data, err := x.Body()
	data = bytes.TrimSpace(data)
	if err != nil {
		return nil, err
	}
	if len(data) <= values.Max {
		return data, nil // Each value takes at least a byte.
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for n := 0; n <= values.Max; {
		token, err := decoder.Token()
		if err != nil {
			return data, nil // This is the end, or a syntax error that the route's own decoder will report.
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

// discardBody reads the rest of a refused body, since many clients read no reply until they have sent everything.
func (x *Exchange) discardBody() { _, _ = io.CopyN(io.Discard, x.Request.Body, maxDiscardBytes) }

func (x *Exchange) releaseBody() {
	if x.held > 0 {
		x.Bodies.GiveBack(x.held)
		x.held = 0
	}
}

// countedBody counts bytes against the quota as they arrive, so that a caller cannot use it up just by announcing a length.
type countedBody struct {
	x     *Exchange
	body  io.Reader
	bytes int
	// refusal is why the agent has stopped reading, such as its own shutdown. That is no fault of the body.
	refusal error
}

func (b *countedBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	b.bytes += n
	if more := b.bytes - SmallBodyBytes - b.x.held; more > 0 {
		b.refusal = b.x.reserve(more)
		if b.refusal != nil {
			return 0, b.refusal
		}
	}
	return n, err
}

// reserve takes more of the quota for this request's body.
func (x *Exchange) reserve(bytes int) error {
	if x.held == 0 {
		// Check the token first, so that an unauthenticated caller cannot use up the quota.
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
