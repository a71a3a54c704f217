package http

import (
	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs/msg"
)

func listObjects(kind string) func(*call) error {
	return func(c *call) error {
		page, err := ask(c, transport.ObjectList, &msg.ObjectsRequest{ListRequest: *c.listRequest(), Kind: kind})
		if err != nil {
			return err
		}
		return replyPage(c, page, func(d msg.ObjectDetail) api.Object { return view.Object(&d) })
	}
}

func getObject(kind string) func(*call) error {
	return func(c *call) error {
		request := msg.ListRequest{Namespace: c.namespace(), QueryOptions: c.queryOptions()}
		page, err := ask(c, transport.ObjectList, &msg.ObjectsRequest{ListRequest: request, Kind: kind, Name: c.name()})
		if err != nil {
			return err
		}
		c.setMeta(page.QueryMeta)
		switch {
		case len(page.Items) > 0:
			return c.Reply(view.Object(&page.Items[0]))
		case kind == spec.KindClusterWorkflowTemplate:
			return msg.ObjectRef{Kind: kind, Name: c.name()}.NotFound()
		}
		return c.notFound(kind)
	}
}

func deleteObject(kind string) func(*call) error {
	return func(c *call) error {
		return relay(c, transport.ObjectDelete, &msg.KindRequest{ObjectRequest: *c.objectRequest(), Kind: kind}, view.Object)
	}
}

func suspendCron(suspend bool) func(*call) error {
	return func(c *call) error {
		optionsOf[struct{}](c)
		return relay(c, transport.CronSuspend, &msg.SuspendCronRequest{ObjectRequest: *c.objectRequest(), Suspend: suspend}, view.Object)
	}
}
