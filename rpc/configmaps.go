package rpc

import (
	"context"
	"iter"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// deleteConfigMap answers with the name alone, as the other deletions do. A repeated request must get the same answer, and the data is gone by then.
func (e *endpoints) deleteConfigMap(ctx context.Context, r *msg.ObjectRequest) (*msg.ConfigMapReply, error) {
	_, err := e.writeNamed(ctx, r, msg.DeleteConfigMapEvent{Namespace: r.Namespace, Name: r.Name})
	return &msg.ConfigMapReply{ConfigMap: &msg.ConfigMapDetail{ConfigMap: structs.ConfigMap{Namespace: r.Namespace, Name: r.Name}}}, err
}

func (e *endpoints) getConfigMap(ctx context.Context, r *msg.ConfigMapRequest) (*msg.ConfigMapReply, error) {
	view, meta, err := e.queryIn(ctx, r.Namespace, r.QueryOptions, watchScope(structs.ConfigMapScope(r.Namespace, r.Name)))
	if err != nil {
		return nil, err
	}
	m := view.ConfigMap(r.Namespace, r.Name)
	if m == nil {
		return &msg.ConfigMapReply{QueryMeta: meta}, nil
	}
	if cache := view.Cache(r.Namespace, r.Name); cache != nil {
		if err := needEntries(ctx, cache.Bytes); err != nil {
			return nil, err
		}
	}
	return &msg.ConfigMapReply{ConfigMap: describeConfigMap(view, m, r.After), QueryMeta: meta}, nil
}

// listConfigMaps gives each cache its first page of entries.
func (e *endpoints) listConfigMaps(ctx context.Context, r *msg.ListRequest) (*msg.Page[*msg.ConfigMapDetail], error) {
	view, meta, p, err := e.queryList(ctx, r, structs.ScopeConfigMaps)
	if err != nil {
		return nil, err
	}
	if view.Cluster().LastCache != 0 {
		if err := needEntries(ctx, limits.ConfigMapBytes.Max); err != nil {
			return nil, err
		}
	}
	c := callerOf(ctx)
	return fillPage(ctx, p, meta, configMapsOf(view, r.Namespace), (*structs.ConfigMap).Key, func(m *structs.ConfigMap) (*msg.ConfigMapDetail, bool) {
		if m.Key() <= p.after || !c.reads(m.Namespace) {
			return nil, false
		}
		return describeConfigMap(view, m, ""), true
	})
}

// needEntries waits for the memory of a page of a cache of some size. Each reader decodes its own copy from the disk, and one save may wake many.
func needEntries(ctx context.Context, bytes int) error {
	return memory.Of(ctx).Need(ctx, memory.Copies*min(bytes, limits.ConfigMapBytes.Max))
}

func describeConfigMap(view *state.View, m *structs.ConfigMap, after string) *msg.ConfigMapDetail {
	page, next := view.WithEntries(m, after)
	return &msg.ConfigMapDetail{ConfigMap: *page, Cache: view.Cache(m.Namespace, m.Name), Next: next}
}

func configMapsOf(view *state.View, namespace string) iter.Seq[*structs.ConfigMap] {
	if namespace == structs.AllNamespaces {
		return state.All[*structs.ConfigMap](view.Reader)
	}
	return view.ConfigMaps(namespace)
}
