package http

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// call is one request to the native API. Its methods read the request's parameters. They record a bad one in Exchange.Bad
// and carry on, and the next ask then returns that error.
type call struct {
	*wire.Exchange
	config *Config
}

func (c *call) namespace() string { return cmp.Or(c.Query.Get("namespace"), "default") }
func (c *call) name() string      { return c.Request.PathValue("name") }
func (c *call) requestID() string { return c.Request.Header.Get("Idempotency-Key") }

// archived reports whether the route is one of the archive's, which share their handlers with those of other workflows.
func (c *call) archived() bool { return strings.HasPrefix(c.Request.Pattern, "/v1/archive") }

// count reads a parameter that is zero if absent.
func (c *call) count(name string) int {
	n, err := strconv.Atoi(cmp.Or(c.Query.Get(name), "0"))
	if err != nil || n < 0 {
		c.Reject(name, "a whole number")
	}
	return n
}

// list reads a parameter whose values are joined by commas.
func (c *call) list(name string) []string {
	return strings.FieldsFunc(strings.Join(c.Query[name], ","), func(r rune) bool { return r == ',' })
}

func (c *call) phases() []structs.Phase {
	return lists.Map(c.list("phase"), func(phase string) structs.Phase { return structs.Phase(phase) })
}

// seqs reads a parameter that lists steps by their numbers.
func (c *call) seqs(name string) (seqs []structs.Seq) {
	texts := c.list(name)
	if err := limits.QuerySteps.Check("?"+name+"=", len(texts)); err != nil {
		c.Faultf("%v", err)
	}
	for _, text := range texts {
		seq, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			c.Reject(name, "the seqs of steps, joined by commas")
			return nil
		}
		seqs = append(seqs, structs.Seq(seq))
	}
	return seqs
}

// queryOptions reads the parameters of a blocking query.
func (c *call) queryOptions() msg.QueryOptions {
	index, err := strconv.ParseUint(cmp.Or(c.Query.Get("index"), "0"), 10, 64)
	if err != nil {
		c.Reject("index", "the X-Weir-Index of an earlier reply")
	}
	options := msg.QueryOptions{Index: structs.Index(index), Stale: c.Flag("stale", false), Wait: c.wait()}
	if options.Wait == 0 {
		options.Index = 0 // The servers would take a wait of zero for the default.
	}
	return options
}

func (c *call) wait() time.Duration {
	wait, err := time.ParseDuration(cmp.Or(c.Query.Get("wait"), limits.DefaultQueryWait.String()))
	if err != nil || wait < 0 {
		c.Reject("wait", "a duration such as 30s")
	}
	return wait
}

func (c *call) workflowRef() structs.WorkflowRef {
	return structs.WorkflowRef{Namespace: c.namespace(), Name: c.name(), Archived: c.archived()}
}

func (c *call) listRequest() *msg.ListRequest {
	page := msg.PageOptions{After: c.Query.Get("after"), Limit: c.count("limit")}
	return &msg.ListRequest{Namespace: c.namespace(), PageOptions: page, QueryOptions: c.queryOptions()}
}

func (c *call) nameRequest() *msg.NameRequest {
	return &msg.NameRequest{Namespace: c.namespace(), Name: c.name(), QueryOptions: c.queryOptions()}
}

func (c *call) objectRequest() *msg.ObjectRequest {
	return &msg.ObjectRequest{RequestID: c.requestID(), Namespace: c.namespace(), Name: c.name(), Archived: c.archived()}
}

func (c *call) fileRequest() *msg.FileRequest {
	data, err := c.Body()
	c.Bad = cmp.Or(c.Bad, err)
	return &msg.FileRequest{RequestID: c.requestID(), Namespace: c.namespace(), File: cmp.Or(c.Query.Get("file"), "request"), Data: data}
}

// optionsOf reads a JSON body, which may be absent. It refuses unknown fields, since ignoring a
// misspelt selector would apply an action meant for one step to the whole workflow.
func optionsOf[Options any](c *call) (options Options) {
	data, err := c.JSONBody(limits.OptionValues)
	if len(data) == 0 {
		c.Bad = cmp.Or(c.Bad, err)
		return options
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&options)
	if err == nil && decoder.InputOffset() < int64(len(data)) {
		err = errors.New("something follows the object")
	}
	if err != nil {
		c.Faultf("the body is not a JSON object of this route's options: %.300s", wire.JSONFault(err))
	}
	return options
}

// duration parses an option of the body.
func (c *call) duration(name, text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		c.Faultf("%s must be a duration such as 30m, not %.80q", name, text)
	}
	return d
}

// needs returns nil if the caller has a right over the whole cluster. It is for routes that call no other method of the servers.
func (c *call) needs(right structs.Right) error {
	_, err := ask(c, transport.TokenAccess, &msg.AccessRequest{Right: right, QueryOptions: msg.QueryOptions{Stale: true}})
	return err
}

// ask calls a method of the servers. If that is a query, it also sets the headers of blocking queries, which even a 404 carries.
func ask[Request, Reply any](c *call, method transport.Method[Request, Reply], request *Request) (*Reply, error) {
	reply, err := wire.Ask(c.Exchange, method, request)
	c.noteMeta(reply, err)
	return reply, err
}

// noteMeta sets the headers of blocking queries from a query's reply or refusal.
func (c *call) noteMeta(reply any, err error) {
	if answer, ok := reply.(interface{ Meta() msg.QueryMeta }); ok && err == nil {
		c.setMeta("X-Weir-", answer.Meta())
	} else if absent, ok := errors.AsType[*msg.Error](err); ok && absent.Meta != nil {
		c.setMeta("X-Weir-", *absent.Meta)
	}
}

// askAs is ask, with the reply converted to a type of the API.
func askAs[Request, Reply, T any](c *call, method transport.Method[Request, Reply], request *Request, convert func(*Reply) T) (none T, _ error) {
	reply, err := ask(c, method, request)
	if err != nil {
		return none, err
	}
	return convert(reply), nil
}

// askPage is ask for a page of a list, with each item converted.
func askPage[Request, Item, T any](c *call, method transport.Method[Request, msg.Page[Item]], request *Request, convert func(Item) T) ([]T, error) {
	return askAs(c, method, request, func(page *msg.Page[Item]) []T {
		c.setNext(page.Next)
		return lists.Map(page.Items, convert)
	})
}

// setMeta sets the headers of a blocking query, whose names begin with prefix. It does nothing for the reply of a write, which has no index.
func (c *call) setMeta(prefix string, meta msg.QueryMeta) {
	if meta.Index == 0 {
		return
	}
	// Header.Set would change the documented spelling.
	header := c.Writer.Header()
	header[prefix+"Index"] = []string{strconv.FormatUint(uint64(meta.Index), 10)}
	header[prefix+"KnownLeader"] = []string{strconv.FormatBool(meta.KnownLeader)}
	header[prefix+"LastContact"] = []string{strconv.FormatInt(meta.LastContact.Milliseconds(), 10)}
}

// setNext sends the cursor of the next page, if there is one.
func (c *call) setNext(cursor string) {
	if cursor != "" {
		c.Writer.Header().Set("X-Weir-Next", cursor)
	}
}

// notFound returns the refusal for the object that the path names.
func (c *call) notFound(kind string) error {
	if c.archived() {
		kind = "archived " + kind
	}
	return msg.RefOf(kind, c.namespace(), c.name()).NotFound()
}

func sendError(x *wire.Exchange, err *msg.Error) {
	_ = x.Send(wire.StatusOf(err.Code), apiError(err)) // An error always encodes.
}

func apiError(err *msg.Error) *api.Error {
	return &api.Error{Code: string(err.Code), Message: err.Message, Evicted: err.Evicted, Faults: apiFaults(err.Faults)}
}

func apiFaults(faults []msg.Fault) []api.Fault {
	return lists.Map(faults, func(f msg.Fault) api.Fault { return api.Fault(f) })
}
