package rpc

import (
	"cmp"
	"context"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// deleteConfigMap answers with the name alone, which is all that a repeat of the request could say.
func (e *endpoints) deleteConfigMap(ctx context.Context, r *msg.ObjectRequest) (*msg.ConfigMapReply, error) {
	if _, err := e.act(ctx, r, msg.DeleteConfigMapEvent{Namespace: r.Namespace, Name: r.Name}); err != nil {
		return nil, err
	}
	return &msg.ConfigMapReply{ConfigMap: &structs.ConfigMap{Namespace: r.Namespace, Name: r.Name}}, nil
}

func (e *endpoints) getConfigMap(ctx context.Context, r *msg.NameRequest) (*msg.ConfigMapReply, error) {
	if err := checkNamespace(r.Namespace); err != nil {
		return nil, err
	}
	view, meta, err := e.query(ctx, r.QueryOptions, watchScope(structs.ConfigMapScope(r.Namespace, r.Name)))
	if err != nil {
		return nil, err
	}
	return &msg.ConfigMapReply{ConfigMap: view.ConfigMap(r.Namespace, r.Name), QueryMeta: meta}, nil
}

func (e *endpoints) listConfigMaps(ctx context.Context, r *msg.ListRequest) (*msg.Page[*structs.ConfigMap], error) {
	view, meta, p, err := e.queryList(ctx, r, structs.ScopeConfigMaps)
	if err != nil {
		return nil, err
	}
	rows := view.ConfigMaps(r.Namespace)
	if r.Namespace == structs.AllNamespaces {
		rows = state.All[*structs.ConfigMap](view.Reader)
	}
	c := callerOf(ctx)
	return fillByKey(p, meta, rows, func(m *structs.ConfigMap) (*structs.ConfigMap, bool) { return m, c.reads(m.Namespace) }), nil
}

func (e *endpoints) deleteSecret(ctx context.Context, r *msg.ObjectRequest) (*msg.SecretReply, error) {
	_, err := e.act(ctx, r, msg.DeleteSecretEvent{Namespace: r.Namespace, Name: r.Name})
	return &msg.SecretReply{Secret: &structs.SecretOutline{Namespace: r.Namespace, Name: r.Name}}, err
}

func (e *endpoints) getSecret(ctx context.Context, r *msg.NameRequest) (*msg.SecretReply, error) {
	if err := checkNamespace(r.Namespace); err != nil {
		return nil, err
	}
	view, meta, err := e.query(ctx, r.QueryOptions, watchScope(structs.SecretScope(r.Namespace, r.Name)))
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
	view, meta, p, err := e.queryList(ctx, r, structs.ScopeSecrets)
	if err != nil {
		return nil, err
	}
	c := callerOf(ctx)
	return fillByKey(p, meta, state.All[*structs.Secret](view.Reader), func(s *structs.Secret) (*structs.SecretOutline, bool) {
		if !c.reads(s.Namespace) || r.Namespace != structs.AllNamespaces && r.Namespace != s.Namespace {
			return nil, false
		}
		return s.Outline(), true
	}), nil
}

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
	_, err := e.act(ctx, &r.ObjectRequest, msg.DeleteObjectEvent{ObjectRef: ref})
	return &msg.ObjectDetail{Object: &structs.Object{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}}, err
}

func (e *endpoints) suspendCron(ctx context.Context, r *msg.SuspendCronRequest) (*msg.ObjectDetail, error) {
	event := msg.SuspendCronEvent{Namespace: r.Namespace, Name: r.Name, Suspend: r.Suspend}
	if _, err := e.act(ctx, &r.ObjectRequest, event); err != nil {
		return nil, err
	}
	view := e.Store.View()
	if o := view.Object(spec.KindCronWorkflow, r.Namespace, r.Name); o != nil {
		return new(describeObject(view, o)), nil
	}
	return nil, objectRef(spec.KindCronWorkflow, r.Namespace, r.Name).NotFound()
}
