package rpc

import (
	"context"
	"fmt"
	"strconv"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) apply(ctx context.Context, r *msg.ApplyRequest) (*msg.ApplyReply, error) {
	event, warnings, err := parse(ctx, e, &r.FileRequest, readObjects, file.application)
	if err != nil {
		return nil, err
	}
	event.Replaces, event.CreateOnly = r.Replaces, r.CreateOnly
	if err := callerOf(ctx).mayApply(event); err != nil {
		return nil, err
	}
	verb := "apply"
	if r.Replaces != nil {
		verb = fmt.Sprint("replace ", *r.Replaces)
	}
	receipt, err := e.write(ctx, r.RequestID, event,
		[]byte(verb), []byte(r.Namespace), strconv.AppendBool(nil, r.CreateOnly), r.Data)
	if err != nil {
		return nil, err
	}
	return &msg.ApplyReply{Objects: receipt.Objects, Warnings: append(warnings, notesOn(r.File, receipt.Objects)...)}, nil
}

// deleteConfigMap answers with the name alone, which is all that a repeat of the request could say.
func (e *endpoints) deleteConfigMap(ctx context.Context, r *msg.ObjectRequest) (*msg.ConfigMapReply, error) {
	if _, err := e.act(ctx, "delete configmap", r, msg.DeleteConfigMapEvent{Namespace: r.Namespace, Name: r.Name}); err != nil {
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
