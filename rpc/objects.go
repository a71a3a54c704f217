package rpc

import (
	"context"
	"iter"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) serveObjects() {
	serve(e, transport.ConfigMapDelete, admins, e.deleteConfigMap)
	serve(e, transport.ConfigMapGet, readers, e.getConfigMap)
	serve(e, transport.ConfigMapList, listers, e.listConfigMaps)
	serve(e, transport.SecretDelete, admins, e.deleteSecret)
	serve(e, transport.SecretGet, readers, e.getSecret)
	serve(e, transport.SecretList, listers, e.listSecrets)
	serve(e, transport.ObjectList, objectReaders, e.listObjects)
	serve(e, transport.ObjectDelete, objectAdmins, e.deleteObject)
	serve(e, transport.CronSuspend, submitters, e.suspendCron)
}

// objectReaders lets any reader see the ClusterWorkflowTemplates, since any workflow may use them.
func objectReaders(c caller, r *msg.ObjectsRequest) error {
	if r.Kind == spec.KindClusterWorkflowTemplate {
		return anyReader(c, r)
	}
	return listers(c, r)
}

func objectAdmins(c caller, r *msg.KindRequest) error {
	if r.Kind == spec.KindClusterWorkflowTemplate {
		return operators(c, r)
	}
	return admins(c, r)
}

func (e *endpoints) deleteSecret(ctx context.Context, r *msg.ObjectRequest) (*msg.SecretReply, error) {
	_, err := e.writeNamed(ctx, r, msg.DeleteSecretEvent{Namespace: r.Namespace, Name: r.Name})
	return &msg.SecretReply{Secret: &structs.SecretOutline{Namespace: r.Namespace, Name: r.Name}}, err
}

func (e *endpoints) getSecret(ctx context.Context, r *msg.NameRequest) (*msg.SecretReply, error) {
	view, meta, err := e.queryIn(ctx, r.Namespace, r.QueryOptions, watchScope(structs.SecretScope(r.Namespace, r.Name)))
	if err != nil {
		return nil, err
	}
	reply := &msg.SecretReply{QueryMeta: meta}
	if secret := view.Secret(r.Namespace, r.Name); secret != nil {
		reply.Secret = secret.Outline()
	}
	return reply, nil
}

func (e *endpoints) listSecrets(ctx context.Context, r *msg.ListRequest) (*msg.Page[*structs.SecretOutline], error) {
	c := callerOf(ctx)
	return listByKey(ctx, e, r, structs.ScopeSecrets, allRows, func(_ *state.View, s *structs.Secret) (*structs.SecretOutline, bool) {
		if !c.lists(r, s.Namespace) {
			return nil, false
		}
		return s.Outline(), true
	})
}

// listObjects lists the objects of a kind, or just the one that the request names.
func (e *endpoints) listObjects(ctx context.Context, r *msg.ObjectsRequest) (*msg.Page[msg.ObjectDetail], error) {
	if err := checkNamespace(r.Namespace); err != nil && r.Name != "" {
		return nil, err
	}
	rows := func(view *state.View) iter.Seq[*structs.Object] { return view.Objects(r.Kind) }
	c := callerOf(ctx)
	return listByKey(ctx, e, &r.ListRequest, structs.ObjectScope(r.Kind), rows, func(view *state.View, o *structs.Object) (msg.ObjectDetail, bool) {
		visible := o.Namespace == "" || c.lists(&r.ListRequest, o.Namespace)
		if !visible || r.Name != "" && o.Name != r.Name {
			return msg.ObjectDetail{}, false
		}
		return describeObject(view, o), true
	})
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
	ref := msg.RefOf(r.Kind, r.Namespace, r.Name)
	_, err := e.writeNamed(ctx, &r.ObjectRequest, msg.DeleteObjectEvent{ObjectRef: ref})
	return &msg.ObjectDetail{Object: &structs.Object{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}}, err
}

func (e *endpoints) suspendCron(ctx context.Context, r *msg.SuspendCronRequest) (*msg.ObjectDetail, error) {
	event := msg.SuspendCronEvent{Namespace: r.Namespace, Name: r.Name, Suspend: r.Suspend}
	if _, err := e.writeNamed(ctx, &r.ObjectRequest, event); err != nil {
		return nil, err
	}
	view := e.Store.View()
	if o := view.Object(spec.KindCronWorkflow, r.Namespace, r.Name); o != nil {
		return new(describeObject(view, o)), nil
	}
	return nil, msg.RefOf(spec.KindCronWorkflow, r.Namespace, r.Name).NotFound()
}
