package rpc

import (
	"context"
	"iter"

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
	reply := &msg.ConfigMapReply{QueryMeta: meta}
	if m := view.ConfigMap(r.Namespace, r.Name); m != nil {
		reply.ConfigMap = describeConfigMap(view, m, r.After)
	}
	return reply, nil
}

// listConfigMaps gives each cache its first entries. Those are read from the disk, so a page ends once it has limits.ConfigMapPageBytes.
func (e *endpoints) listConfigMaps(ctx context.Context, r *msg.ListRequest) (*msg.Page[*msg.ConfigMapDetail], error) {
	view, meta, p, err := e.queryList(ctx, r, structs.ScopeConfigMaps)
	if err != nil {
		return nil, err
	}
	page, c, bytes := &msg.Page[*msg.ConfigMapDetail]{QueryMeta: meta}, callerOf(ctx), 0
	for m := range configMapsOf(view, r.Namespace) {
		if m.Key() <= p.after || !c.reads(m.Namespace) {
			continue
		}
		if n := len(page.Items); n == p.limit || bytes >= limits.ConfigMapPageBytes {
			page.Next = cursorAt(page.Items[n-1].Key())
			break
		}
		detail := describeConfigMap(view, m, "")
		page.Items, bytes = append(page.Items, detail), bytes+detail.Bytes()
	}
	return page, nil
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
