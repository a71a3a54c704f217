package rpc

import (
	"context"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/invariant"
	"github.com/weirflow/weir/structs"
)

func (e *endpoints) leader(context.Context, *structs.Empty) (*structs.LeaderReply, error) {
	return &structs.LeaderReply{Address: e.Leader.Contact().Address}, nil
}

func (e *endpoints) check(ctx context.Context, options *structs.QueryOptions) (*structs.CheckReply, error) {
	view, meta, err := e.query(ctx, *options, e.watchAll)
	if err != nil {
		return nil, err
	}
	report := invariant.Check(view)
	return &structs.CheckReply{Workflows: report.Workflows, Steps: report.Steps, Breaches: report.Breaches, QueryMeta: meta}, nil
}

// collect records the wish in one plan, and then waits for the plans that carry it out.
func (e *endpoints) collect(ctx context.Context, r *structs.CollectRequest) (*structs.Empty, error) {
	receipt, err := e.write(ctx, r.RequestID, structs.CollectEvent{}, []byte("collect"))
	if err != nil {
		return nil, err
	}
	for options := (structs.QueryOptions{}); ; {
		view, meta, err := e.query(ctx, options, e.watchAll)
		if err != nil {
			return nil, structs.Errorf(structs.CodeOutcomeUnknown, "the collection has begun and will go on, but its end was not seen: %v", err)
		}
		if oldest := view.Oldest(false); oldest == nil || oldest.Index > receipt.Index {
			return &structs.Empty{}, nil
		}
		options.Index = meta.Index
	}
}

// watchAll follows the whole state, which every plan changes.
func (e *endpoints) watchAll(view *state.View) watch {
	index := view.Cluster().Index
	return watch{Watch: state.Watch{Index: index, Changed: e.Journal.Passed(index), Replaced: view.Watch(structs.ScopeDeletions).Replaced}}
}
