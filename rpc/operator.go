package rpc

import (
	"context"
	"fmt"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/invariant"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) check(ctx context.Context, options *msg.QueryOptions) (*msg.CheckReply, error) {
	view, meta, err := e.query(ctx, *options, e.watchAll)
	if err != nil {
		return nil, err
	}
	report := invariant.Check(view)
	sum, err := e.Backups.Digest(view)
	return &msg.CheckReply{Workflows: report.Workflows, Steps: report.Steps, Breaches: report.Breaches, Digest: sum, QueryMeta: meta}, err
}

func (e *endpoints) drain(ctx context.Context, r *msg.DrainRequest) (*msg.DrainReply, error) {
	action := fmt.Sprint("drain ", r.Undo)
	if r.Deadline != nil {
		if *r.Deadline < 0 || r.Undo {
			return nil, msg.Errorf(msg.CodeInvalid, "a deadline is for the start of a drain, and cannot be negative")
		}
		action += r.Deadline.String()
	}
	receipt, err := e.act(ctx, action, &r.ObjectRequest, msg.DrainEvent{Node: r.Name, Deadline: r.Deadline, Undo: r.Undo})
	if err != nil || r.Undo {
		return &msg.DrainReply{Node: receipt.Node}, err
	}
	return &msg.DrainReply{Node: receipt.Node, Warnings: onlyOn(e.Store.View(), receipt.Node)}, nil
}

func (e *endpoints) purge(ctx context.Context, r *msg.ObjectRequest) (*structs.Node, error) {
	receipt, err := e.act(ctx, "purge", r, msg.PurgeEvent{Node: r.Name})
	return receipt.Node, err
}

func (e *endpoints) getScheduler(ctx context.Context, options *msg.QueryOptions) (*msg.SchedulerReply, error) {
	view, meta, err := e.query(ctx, *options, e.watchAll)
	if err != nil {
		return nil, err
	}
	return &msg.SchedulerReply{Paused: view.Cluster().Paused, QueryMeta: meta}, nil
}

func (e *endpoints) pause(ctx context.Context, r *msg.PauseRequest) (*msg.SchedulerReply, error) {
	_, err := e.write(ctx, r.RequestID, msg.PauseEvent{Paused: r.Paused}, fmt.Append(nil, "pause ", r.Paused))
	return &msg.SchedulerReply{Paused: r.Paused}, err
}

// collect records the wish in one plan, and then waits for the plans that carry it out.
func (e *endpoints) collect(ctx context.Context, r *msg.CollectRequest) (*msg.Empty, error) {
	receipt, err := e.write(ctx, r.RequestID, msg.CollectEvent{}, []byte("collect"))
	if err != nil {
		return nil, err
	}
	for options := (msg.QueryOptions{}); ; {
		view, meta, err := e.query(ctx, options, e.watchAll)
		if err != nil {
			return nil, msg.Errorf(msg.CodeOutcomeUnknown, "the collection has begun and will go on, but its end was not seen: %v", err)
		}
		if oldest := view.Oldest(false); oldest == nil || oldest.Index > receipt.Index {
			return &msg.Empty{}, nil
		}
		options.Index = meta.Index
	}
}

// watchAll follows the whole state, which every plan changes.
func (e *endpoints) watchAll(view *state.View) watch {
	index := view.Cluster().Index
	return watch{Watch: state.Watch{Index: index, Changed: e.History.Passed(index), Replaced: view.Watch(structs.ScopeDeletions).Replaced}}
}
