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

// watchAll follows the whole state, which every plan changes.
func (e *endpoints) watchAll(view *state.View) watch {
	index := view.Cluster().Index
	return watch{Watch: state.Watch{Index: index, Changed: e.Journal.Passed(index), Replaced: view.Watch(structs.ScopeDeletions).Replaced}}
}
