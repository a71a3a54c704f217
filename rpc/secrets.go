package rpc

import (
	"context"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) deleteSecret(ctx context.Context, r *msg.ObjectRequest) (*msg.SecretReply, error) {
	_, err := e.act(ctx, "delete secret", r, msg.DeleteSecretEvent{Namespace: r.Namespace, Name: r.Name})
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
