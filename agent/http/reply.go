package http

import (
	"strconv"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

func (c *call) setMeta(meta msg.QueryMeta) { c.setMetaAs("X-Weir-", meta) }

func (c *call) setMetaAs(prefix string, meta msg.QueryMeta) {
	header := c.Writer.Header()
	// These are set as documented, which is not how Header.Set would spell them.
	header[prefix+"Index"] = []string{strconv.FormatUint(uint64(meta.Index), 10)}
	header[prefix+"KnownLeader"] = []string{strconv.FormatBool(meta.KnownLeader)}
	header[prefix+"LastContact"] = []string{strconv.FormatInt(meta.LastContact.Milliseconds(), 10)}
}

// relay calls a method, and replies with what shape makes of its answer.
func relay[Request, Reply, Shaped any](c *call, method transport.Method[Request, Reply], request *Request, shape func(*Reply) Shaped) error {
	reply, err := ask(c, method, request)
	if err != nil {
		return err
	}
	return c.Reply(shape(reply))
}

// listOf serves a list that has no options of its own.
func listOf[Item, Shaped any](method transport.Method[msg.ListRequest, msg.Page[Item]], shape func(Item) Shaped) func(*call) error {
	return func(c *call) error {
		page, err := ask(c, method, c.listRequest())
		if err != nil {
			return err
		}
		return replyPage(c, page, shape)
	}
}

func replyPage[Item, Shaped any](c *call, page *msg.Page[Item], shape func(Item) Shaped) error {
	c.setMeta(page.QueryMeta)
	if page.Next != "" {
		c.Writer.Header().Set("X-Weir-Next", page.Next)
	}
	return c.Reply(shapeAll(page.Items, shape))
}

// shapeAll never returns nil, which JSON would spell null.
func shapeAll[Item, Shaped any](items []Item, shape func(Item) Shaped) []Shaped {
	shaped := make([]Shaped, len(items))
	for i, item := range items {
		shaped[i] = shape(item)
	}
	return shaped
}

func (c *call) notFound(kind string) error {
	if c.archived {
		kind = "archived " + kind
	}
	return msg.Errorf(msg.CodeNotFound, "%s %.300s not found in namespace %s", kind, c.name(), c.namespace())
}

func refuse(x *wire.Exchange, err *msg.Error) {
	_ = x.Send(wire.StatusOf(err.Code), apiError(err)) // An error always encodes.
}

func apiError(err *msg.Error) *api.Error {
	return &api.Error{Code: string(err.Code), Message: err.Message, Faults: apiFaults(err.Faults)}
}

func apiFaults(faults []msg.Fault) []api.Fault {
	return shapeAll(faults, func(f msg.Fault) api.Fault { return api.Fault(f) })
}
