package rpc

import (
	"context"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// These are the artifacts that nodes keep under a key, in a namespace without a repository.
func (e *endpoints) serveKeys() {
	serve(e, transport.KeyList, listers, e.listKeys)
	serve(e, transport.KeyDelete, admins, e.deleteKey)
}

func (e *endpoints) listKeys(ctx context.Context, r *msg.ListRequest) (*msg.Page[msg.KeyDetail], error) {
	view, meta, p, err := e.queryList(ctx, r, structs.ScopeNodes)
	if err != nil {
		return nil, err
	}
	c := callerOf(ctx)
	rows := view.KeyedArtifacts(p.after, func(namespace string) bool { return c.lists(r, namespace) })
	return fillPage(ctx, p, meta, rows, (*structs.KeyedArtifact).Key, func(row *structs.KeyedArtifact) (msg.KeyDetail, bool) {
		a := &row.Artifact
		detail := msg.KeyDetail{Namespace: row.Namespace, Key: a.Key, Bytes: a.Bytes, Node: view.Holder(a.Held.Node, a.Held.Allocation)}
		if node := view.Node(detail.Node); node != nil {
			detail.NodeName = node.Name
		}
		return detail, true
	})
}

// deleteKey answers with the key alone, as the other deletions do.
func (e *endpoints) deleteKey(ctx context.Context, r *msg.ObjectRequest) (*msg.KeyDetail, error) {
	_, err := e.writeNamed(ctx, r, msg.DeleteKeyEvent{Namespace: r.Namespace, Key: r.Name})
	return &msg.KeyDetail{Namespace: r.Namespace, Key: r.Name}, err
}
