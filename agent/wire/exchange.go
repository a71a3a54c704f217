// Package wire holds what the agent's HTTP APIs have in common: reading a request, calling the servers, and replying.
package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/rpc/transport"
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
