package rpc

import (
	"context"
	"fmt"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/invariant"
	"github.com/weirflow/weir/structs"
)

func (e *endpoints) check(ctx context.Context, options *structs.QueryOptions) (*structs.CheckReply, error) {
	view, meta, err := e.query(ctx, *options, e.watchAll)
	if err != nil {
		return nil, err
	}
	report := invariant.Check(view)
	sum, err := e.Backups.Digest(view)
	return &structs.CheckReply{Workflows: report.Workflows, Steps: report.Steps, Breaches: report.Breaches, Digest: sum, QueryMeta: meta}, err
}

func (e *endpoints) drain(ctx context.Context, r *structs.DrainRequest) (*structs.DrainReply, error) {
	action := fmt.Sprint("drain ", r.Undo)
	if r.Deadline != nil {
		if *r.Deadline < 0 || r.Undo {
			return nil, structs.Errorf(structs.CodeInvalid, "a deadline is for the start of a drain, and cannot be negative")
		}
		action += r.Deadline.String()
	}
	receipt, err := e.act(ctx, action, &r.ObjectRequest, structs.DrainEvent{Node: r.Name, Deadline: r.Deadline, Undo: r.Undo})
	if err != nil || r.Undo {
		return &structs.DrainReply{Node: receipt.Node}, err
	}
	return &structs.DrainReply{Node: receipt.Node, Warnings: onlyOn(e.Store.View(), receipt.Node)}, nil
}

func (e *endpoints) purge(ctx context.Context, r *structs.ObjectRequest) (*structs.Node, error) {
	receipt, err := e.act(ctx, "purge", r, structs.PurgeEvent{Node: r.Name})
	return receipt.Node, err
}

func (e *endpoints) getScheduler(ctx context.Context, options *structs.QueryOptions) (*structs.SchedulerReply, error) {
	view, meta, err := e.query(ctx, *options, e.watchAll)
	if err != nil {
		return nil, err
	}
	return &structs.SchedulerReply{Paused: view.Cluster().Paused, QueryMeta: meta}, nil
}

func (e *endpoints) pause(ctx context.Context, r *structs.PauseRequest) (*structs.SchedulerReply, error) {
	_, err := e.write(ctx, r.RequestID, structs.PauseEvent{Paused: r.Paused}, fmt.Append(nil, "pause ", r.Paused))
	return &structs.SchedulerReply{Paused: r.Paused}, err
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
	return watch{Watch: state.Watch{Index: index, Changed: e.History.Passed(index), Replaced: view.Watch(structs.ScopeDeletions).Replaced}}
}
