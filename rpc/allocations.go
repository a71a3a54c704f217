package rpc

import (
	"context"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) listAllocations(ctx context.Context, r *msg.ListRequest) (*msg.Page[msg.PlacedStep], error) {
	view, meta, p, err := e.queryList(ctx, r, structs.ScopeAllocations)
	if err != nil {
		return nil, err
	}
	c := callerOf(ctx)
	pick := func(a *structs.Allocation) (msg.PlacedStep, bool) {
		item := msg.PlacedStep{Header: view.Workflow(a.Workflow), Step: view.Step(a.Workflow, a.Step)}
		return item, item.Header != nil && item.Step != nil && c.reads(item.Header.Namespace) &&
			(r.Namespace == structs.AllNamespaces || r.Namespace == item.Header.Namespace)
	}
	return fillByKey(p, meta, state.All[*structs.Allocation](view.Reader), pick), nil
}
