package rpc

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/state/why"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) getWorkflow(ctx context.Context, r *msg.WorkflowRequest) (*msg.WorkflowReply, error) {
	f, err := e.queryWorkflow(ctx, r.WorkflowRef, r.QueryOptions)
	if err != nil {
		return nil, err
	}
	reply := &msg.WorkflowReply{QueryMeta: f.meta}
	if f.header == nil {
		return reply, nil
	}
	if r.Brief && !r.Steps {
		reply.Workflow = f.view.Detail(f.header, false)
		metadata := *reply.Workflow.Spec
		metadata.JSON, metadata.Linked, metadata.Templates = nil, nil, nil
		reply.Workflow.Spec = &metadata
		return reply, nil
	}
	f.view, err = archive.Whole(f.view, f.header)
	if err != nil {
		return nil, err
	}
	reply.Workflow = f.view.Detail(f.header, r.Steps)
	return reply, nil
}

// explain follows the whole state, since any workflow may hold what this one waits for.
func (e *endpoints) explain(ctx context.Context, r *msg.WhyRequest) (*msg.WhyReply, error) {
	if err := checkNamespace(r.Namespace); err != nil {
		return nil, err
	}
	view, meta, err := e.query(ctx, r.QueryOptions, e.watchAll)
	if err != nil {
		return nil, err
	}
	reply := &msg.WhyReply{QueryMeta: meta}
	if header := view.WorkflowByName(r.WorkflowRef); header != nil {
		reply.Why = why.Explain(view, header)
	}
	return reply, nil
}

func placed(step *structs.Step) bool { return step.Allocation != 0 }

// listSteps serves pages of the steps that keep accepts.
func (e *endpoints) listSteps(keep func(*structs.Step) bool) func(context.Context, *msg.StepsRequest) (*msg.StepsReply, error) {
	position := func(step *structs.Step) string { return numbered(step.Seq) }
	return func(ctx context.Context, r *msg.StepsRequest) (*msg.StepsReply, error) {
		p, after, err := parseNumberedPaging(r.PageOptions)
		if err := cmp.Or(err, checkStepPhases(r.Phases)); err != nil {
			return nil, err
		}
		pick := func(step *structs.Step) (*structs.Step, bool) {
			return step, keep(step) && (len(r.Phases) == 0 || slices.Contains(r.Phases, step.ShownPhase()))
		}
		if r.Unpaged {
			p.limit = math.MaxInt
		}
		return e.querySteps(ctx, r.WorkflowRef, r.QueryOptions, func(f found, reply *msg.StepsReply) {
			from := max(structs.Seq(after)+1, structs.EntrySeq)
			if r.Parent == 0 {
				reply.Page = *fill(p, f.meta, f.view.Steps(f.header.ID, from), position, pick)
			} else if parent := f.view.Step(f.header.ID, r.Parent); parent != nil {
				reply.Page = *fill(p, f.meta, f.view.ChildrenFrom(parent, from), position, pick)
			}
		})
	}
}

func (e *endpoints) outline(ctx context.Context, r *msg.OutlineRequest) (*msg.StepsReply, error) {
	return e.querySteps(ctx, r.WorkflowRef, r.QueryOptions, func(f found, reply *msg.StepsReply) {
		reply.Items, reply.Folded = f.view.Outline(f.header.ID, r.Fold, r.Open...)
	})
}

func (e *endpoints) changes(ctx context.Context, r *msg.ChangesRequest) (*msg.StepsReply, error) {
	return e.querySteps(ctx, r.WorkflowRef, r.QueryOptions, func(f found, reply *msg.StepsReply) {
		changed, known := e.History.Changed(f.header.ID, r.Index, f.meta.Index)
		if !known || r.Index == 0 {
			reply.Items = slices.Collect(f.view.Steps(f.header.ID, structs.TopSeq))
			return
		}
		for _, seq := range changed {
			if step := f.view.Step(f.header.ID, seq); step != nil {
				reply.Items = append(reply.Items, step)
			}
		}
	})
}

// querySteps calls read to add the steps to the reply, unless the workflow is absent.
func (e *endpoints) querySteps(ctx context.Context, ref structs.WorkflowRef, options msg.QueryOptions, read func(found, *msg.StepsReply)) (*msg.StepsReply, error) {
	f, err := e.queryWorkflow(ctx, ref, options)
	if err != nil {
		return nil, err
	}
	reply := &msg.StepsReply{Header: f.header}
	reply.QueryMeta = f.meta
	if f.header == nil {
		return reply, nil
	}
	f.view, err = archive.Whole(f.view, f.header)
	if err != nil {
		return nil, err
	}
	read(f, reply)
	return reply, nil
}
