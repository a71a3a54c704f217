package http

import (
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

func listObjects(kind string) func(*call) error {
	return func(c *call) error {
		page, err := ask(c, transport.ObjectList, &structs.ObjectsRequest{ListRequest: *c.listRequest(), Kind: kind})
		if err != nil {
			return err
		}
		return replyPage(c, page, func(d structs.ObjectDetail) api.Object { return apiObject(&d) })
	}
}

func getObject(kind string) func(*call) error {
	return func(c *call) error {
		request := structs.ListRequest{Namespace: c.namespace(), QueryOptions: c.queryOptions()}
		page, err := ask(c, transport.ObjectList, &structs.ObjectsRequest{ListRequest: request, Kind: kind, Name: c.name()})
		if err != nil {
			return err
		}
		c.setMeta(page.QueryMeta)
		switch {
		case len(page.Items) > 0:
			return c.Reply(apiObject(&page.Items[0]))
		case kind == spec.KindClusterWorkflowTemplate:
			return structs.ObjectRef{Kind: kind, Name: c.name()}.NotFound()
		}
		return c.notFound(kind)
	}
}

func deleteObject(kind string) func(*call) error {
	return func(c *call) error {
		return relay(c, transport.ObjectDelete, &structs.KindRequest{ObjectRequest: *c.objectRequest(), Kind: kind}, apiObject)
	}
}

func suspendCron(suspend bool) func(*call) error {
	return func(c *call) error {
		optionsOf[struct{}](c)
		return relay(c, transport.CronSuspend, &structs.SuspendCronRequest{ObjectRequest: *c.objectRequest(), Suspend: suspend}, apiObject)
	}
}

func apiObject(d *structs.ObjectDetail) api.Object {
	o := d.Object
	object := api.Object{APIVersion: spec.ArgoVersion, Kind: o.Kind, Spec: o.JSON, Metadata: api.Metadata{
		Name: o.Name, Namespace: o.Namespace, UID: o.UID, CreationTimestamp: o.CreatedAt.Std(), Labels: o.Labels, Annotations: o.Annotations,
	}}
	if o.Kind == spec.KindPersistentVolumeClaim {
		object.APIVersion = spec.CoreVersion
	}
	if c := d.Cron; c != nil {
		object.Status = &api.CronStatus{
			Phase: "Active", LastScheduledTime: c.Last.Std(), NextScheduledTime: c.Next.Std(), Succeeded: c.Succeeded, Failed: c.Failed, Message: c.Problem,
			Active: shapeAll(d.Active, func(name string) api.ActiveWorkflow { return api.ActiveWorkflow{Name: name} }),
		}
		if c.Stopped {
			object.Status.Phase = "Stopped"
		}
	}
	return object
}
