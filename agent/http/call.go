package http

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// call is one request to the native API.
type call struct {
	*wire.Exchange
	config *Config
	// archived is set on the routes of the archive.
	archived bool
}

func (c *Config) handle(serve func(*call) error) http.Handler {
	return c.front(func(x *wire.Exchange) error { return serve(&call{Exchange: x, config: c}) }, refuse)
}

func ask[Request, Reply any](c *call, method transport.Method[Request, Reply], request *Request) (*Reply, error) {
	return wire.Ask(c.Exchange, method, request)
}

// count reads a parameter that is zero if absent.
func (c *call) count(name string) int {
	n, err := strconv.Atoi(cmp.Or(c.Query.Get(name), "0"))
	if err != nil || n < 0 {
		c.Reject(name, "a whole number")
	}
	return n
}

func (c *call) list(name string) []string {
	return strings.FieldsFunc(strings.Join(c.Query[name], ","), func(r rune) bool { return r == ',' })
}

func (c *call) namespace() string { return cmp.Or(c.Query.Get("namespace"), "default") }
func (c *call) name() string      { return c.Request.PathValue("name") }
func (c *call) requestID() string { return c.Request.Header.Get("Idempotency-Key") }

func (c *call) workflowRef() structs.WorkflowRef {
	return structs.WorkflowRef{Namespace: c.namespace(), Name: c.name(), Archived: c.archived}
}

func (c *call) queryOptions() msg.QueryOptions {
	index, err := strconv.ParseUint(cmp.Or(c.Query.Get("index"), "0"), 10, 64)
	if err != nil {
		c.Reject("index", "the X-Weir-Index of an earlier reply")
	}
	options := msg.QueryOptions{Index: structs.Index(index), Stale: c.Flag("stale", false)}
	if wait := c.Query.Get("wait"); wait != "" {
		options.Wait, err = time.ParseDuration(wait)
		if err != nil || options.Wait < 0 {
			c.Reject("wait", "a duration such as 30s")
		}
		if options.Wait == 0 {
			options.Index = 0
		}
	}
	return options
}

func (c *call) pageOptions() msg.PageOptions {
	return msg.PageOptions{After: c.Query.Get("after"), Limit: c.count("limit")}
}

func (c *call) listRequest() *msg.ListRequest {
	return &msg.ListRequest{Namespace: c.namespace(), PageOptions: c.pageOptions(), QueryOptions: c.queryOptions()}
}

func (c *call) objectRequest() *msg.ObjectRequest {
	return &msg.ObjectRequest{RequestID: c.requestID(), Namespace: c.namespace(), Name: c.name(), Archived: c.archived}
}

func (c *call) fileRequest() *msg.FileRequest {
	data, err := c.Body()
	c.Bad = cmp.Or(c.Bad, err)
	return &msg.FileRequest{RequestID: c.requestID(), Namespace: c.namespace(), File: cmp.Or(c.Query.Get("file"), "request"), Data: data}
}

func (c *call) nameRequest() *msg.NameRequest {
	return &msg.NameRequest{Namespace: c.namespace(), Name: c.name(), QueryOptions: c.queryOptions()}
}

// needs is for what the agent serves by itself. It returns nil if the caller has a right over the whole cluster.
func (c *call) needs(right structs.Right) error {
	_, err := ask(c, transport.TokenAccess, &msg.AccessRequest{Right: right, QueryOptions: msg.QueryOptions{Stale: true}})
	return err
}
