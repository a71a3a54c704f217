package http

import (
	"strconv"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// ask calls a method of the servers. If that is a query, it also sets the headers of blocking queries, which even a 404 carries.
func ask[Request, Reply any](c *call, method transport.Method[Request, Reply], request *Request) (*Reply, error) {
	reply, err := wire.Ask(c.Exchange, method, request)
	if answer, ok := any(reply).(interface{ Meta() msg.QueryMeta }); ok && err == nil {
		c.setMeta("X-Weir-", answer.Meta())
	}
	return reply, err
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
		return convertAll(page.Items, convert)
	})
}

// setMeta sets the headers of a blocking query. It does nothing for the reply of a write, which has no index.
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

// convertAll never returns nil, which JSON would spell null.
func convertAll[Item, T any](items []Item, convert func(Item) T) []T {
	converted := make([]T, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// notFound returns the refusal for the object that the path names.
func (c *call) notFound(kind string) error {
	if c.archived() {
		kind = "archived " + kind
	}
	return msg.Errorf(msg.CodeNotFound, "%s %.300s not found in namespace %s", kind, c.name(), c.namespace())
}

func sendError(x *wire.Exchange, err *msg.Error) {
	_ = x.Send(wire.StatusOf(err.Code), apiError(err)) // An error always encodes.
}

func apiError(err *msg.Error) *api.Error {
	return &api.Error{Code: string(err.Code), Message: err.Message, Faults: apiFaults(err.Faults)}
}

func apiFaults(faults []msg.Fault) []api.Fault {
	return convertAll(faults, func(f msg.Fault) api.Fault { return api.Fault(f) })
}
