package rpc

import (
	"cmp"
	"context"
	"fmt"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func objectRef(kind, namespace, name string) msg.ObjectRef {
	if kind == spec.KindClusterWorkflowTemplate {
		namespace = ""
	}
	return msg.ObjectRef{Kind: kind, Namespace: namespace, Name: name}
}

func (e *endpoints) listObjects(ctx context.Context, r *msg.ObjectsRequest) (*msg.Page[msg.ObjectDetail], error) {
	if r.Name != "" {
		if err := checkNamespace(r.Namespace); err != nil {
			return nil, err
		}
	}
	view, meta, p, err := e.queryList(ctx, &r.ListRequest, structs.ObjectScope(r.Kind))
	if err != nil {
		return nil, err
	}
	c := callerOf(ctx)
	return fillByKey(p, meta, view.Objects(r.Kind), func(o *structs.Object) (none msg.ObjectDetail, _ bool) {
		inScope := o.Namespace == "" || c.reads(o.Namespace) && (r.Namespace == structs.AllNamespaces || r.Namespace == o.Namespace)
		if !inScope || o.Name != cmp.Or(r.Name, o.Name) {
			return none, false
		}
		return describeObject(view, o), true
	}), nil
}

func describeObject(view *state.View, o *structs.Object) msg.ObjectDetail {
	detail := msg.ObjectDetail{Object: o}
	if o.Kind != spec.KindCronWorkflow {
		return detail
	}
	detail.Cron = view.Cron(o.Namespace, o.Name)
	for _, id := range detail.Cron.Active {
		if w := view.Workflow(id); w != nil {
			detail.Active = append(detail.Active, w.Name)
		}
	}
	return detail
}

func (e *endpoints) deleteObject(ctx context.Context, r *msg.KindRequest) (*msg.ObjectDetail, error) {
	ref := objectRef(r.Kind, r.Namespace, r.Name)
	_, err := e.act(ctx, "delete "+r.Kind, &r.ObjectRequest, msg.DeleteObjectEvent{ObjectRef: ref})
	return &msg.ObjectDetail{Object: &structs.Object{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}}, err
}

func (e *endpoints) suspendCron(ctx context.Context, r *msg.SuspendCronRequest) (*msg.ObjectDetail, error) {
	event := msg.SuspendCronEvent{Namespace: r.Namespace, Name: r.Name, Suspend: r.Suspend}
	if _, err := e.act(ctx, fmt.Sprint("suspend cron ", r.Suspend), &r.ObjectRequest, event); err != nil {
		return nil, err
	}
	view := e.Store.View()
	if o := view.Object(spec.KindCronWorkflow, r.Namespace, r.Name); o != nil {
		return new(describeObject(view, o)), nil
	}
	return nil, objectRef(spec.KindCronWorkflow, r.Namespace, r.Name).NotFound()
}
