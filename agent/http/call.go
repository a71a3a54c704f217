package http

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// call is one request and its reply.
type call struct {
	*Config
	writer  http.ResponseWriter
	request *http.Request
	query   url.Values
	// archived is set on the routes of the archive.
	archived bool
	// bad is the first fault found in the request. ask returns it, so that readers of parameters need not.
	bad error
	// status is the one that send gave. Any other reply has 200.
	status int
}

func (c *Config) handle(serve func(*call) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		r = r.WithContext(transport.WithOrigin(r.Context(), transport.Origin{User: c.userOf(r)}))
		call := &call{Config: c, writer: w, request: r}
		defer call.record()
		var err error
		if call.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
			call.bad = structs.Errorf(structs.CodeInvalid, "the query cannot be read: %v", err)
		}
		defer func() {
			cause := recover()
			if err, _ := cause.(error); errors.Is(err, http.ErrAbortHandler) {
				panic(cause)
			}
			if cause != nil {
				c.Logger.Error("a request panicked", "stack", string(debug.Stack()))
				call.refuse(structs.Errorf(structs.CodeInternal, "%v", cause))
			}
		}()
		if err = c.guard(r); err == nil {
			err = serve(call)
		}
		if err != nil {
			call.refuse(err)
		}
	})
}

func (c *call) context() context.Context { return c.request.Context() }

// ask calls a method of the servers, unless the request has a fault.
func ask[Request, Reply any](c *call, method transport.Method[Request, Reply], request *Request) (*Reply, error) {
	if c.bad != nil {
		return nil, c.bad
	}
	return method.Call(c.context(), c.Servers, request)
}

func (c *call) reject(name, want string) {
	c.bad = cmp.Or(c.bad, error(structs.Errorf(structs.CodeInvalid, "?%s= must be %s, not %.80q", name, want, c.query.Get(name))))
}

// flag reads a parameter that is true if it has no value.
func (c *call) flag(name string, absent bool) bool {
	if !c.query.Has(name) {
		return absent
	}
	value, err := strconv.ParseBool(cmp.Or(c.query.Get(name), "true"))
	if err != nil {
		c.reject(name, "true or false")
	}
	return value
}

// count reads a parameter that is zero if absent.
func (c *call) count(name string) int {
	n, err := strconv.Atoi(cmp.Or(c.query.Get(name), "0"))
	if err != nil || n < 0 {
		c.reject(name, "a whole number")
	}
	return n
}

func (c *call) list(name string) []string {
	return strings.FieldsFunc(strings.Join(c.query[name], ","), func(r rune) bool { return r == ',' })
}

func (c *call) namespace() string { return cmp.Or(c.query.Get("namespace"), "default") }
func (c *call) name() string      { return c.request.PathValue("name") }
func (c *call) requestID() string { return c.request.Header.Get("Idempotency-Key") }

func (c *call) workflowRef() structs.WorkflowRef {
	return structs.WorkflowRef{Namespace: c.namespace(), Name: c.name(), Archived: c.archived}
}

func (c *call) queryOptions() structs.QueryOptions {
	index, err := strconv.ParseUint(cmp.Or(c.query.Get("index"), "0"), 10, 64)
	if err != nil {
		c.reject("index", "the X-Weir-Index of an earlier reply")
	}
	options := structs.QueryOptions{Index: structs.Index(index), Stale: c.flag("stale", false)}
	if wait := c.query.Get("wait"); wait != "" {
		if options.Wait, err = time.ParseDuration(wait); err != nil || options.Wait < 0 {
			c.reject("wait", "a duration such as 30s")
		}
		if options.Wait == 0 {
			options.Index = 0
		}
	}
	return options
}

func (c *call) pageOptions() structs.PageOptions {
	return structs.PageOptions{After: c.query.Get("after"), Limit: c.count("limit")}
}

func (c *call) listRequest() *structs.ListRequest {
	return &structs.ListRequest{Namespace: c.namespace(), PageOptions: c.pageOptions(), QueryOptions: c.queryOptions()}
}

func (c *call) objectRequest() *structs.ObjectRequest {
	return &structs.ObjectRequest{RequestID: c.requestID(), Namespace: c.namespace(), Name: c.name(), Archived: c.archived}
}

func (c *call) fileRequest() *structs.FileRequest {
	data, err := c.body()
	c.bad = cmp.Or(c.bad, err)
	return &structs.FileRequest{RequestID: c.requestID(), Namespace: c.namespace(), File: cmp.Or(c.query.Get("file"), "request"), Data: data}
}

func (c *call) nameRequest() *structs.NameRequest {
	return &structs.NameRequest{Namespace: c.namespace(), Name: c.name(), QueryOptions: c.queryOptions()}
}

// needs is for what the agent serves by itself. It returns nil if the caller has a right over the whole cluster.
func (c *call) needs(right structs.Right) error {
	_, err := ask(c, transport.TokenAccess, &structs.AccessRequest{Right: right, QueryOptions: structs.QueryOptions{Stale: true}})
	return err
}

func (c *call) body() ([]byte, error) { return c.bodyWithin(limits.RequestBytes) }

func (c *call) bodyWithin(limit limits.Limit) ([]byte, error) {
	tooLarge := structs.Errorf(structs.CodeTooLarge, "%v", &limits.ExceededError{Limit: limit, What: "the request's body"})
	if c.request.ContentLength > int64(limit.Max) {
		return nil, tooLarge
	}
	data, err := io.ReadAll(http.MaxBytesReader(c.writer, c.request.Body, int64(limit.Max)))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if err != nil {
		return nil, structs.Errorf(structs.CodeInvalid, "reading the request's body: %v", err)
	}
	return data, nil
}
