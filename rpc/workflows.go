package rpc

import (
	"context"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state/why"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) serveWorkflows() {
	serve(e, transport.WorkflowGet, readers, e.getWorkflow)
	serve(e, transport.WorkflowWhy, readers, e.explain)
	serve(e, transport.WorkflowList, listers, e.listWorkflows)
	serve(e, transport.WorkflowSearch, listers, e.search)
	serve(e, transport.WorkflowLabels, listers, e.listLabels)
}

func (e *endpoints) getWorkflow(ctx context.Context, r *msg.WorkflowRequest) (*msg.WorkflowReply, error) {
	f, err := e.queryWorkflow(ctx, r.WorkflowRef, r.QueryOptions)
	reply := &msg.WorkflowReply{QueryMeta: f.meta}
	if err != nil || f.header == nil {
		return reply, err
	}
	if r.Brief && !r.Steps {
		reply.Workflow = f.view.Detail(f.header, false)
		metadata := *reply.Workflow.Spec
		metadata.JSON, metadata.Linked, metadata.Templates = nil, nil, nil
		reply.Workflow.Spec = &metadata
		return reply, nil
	}
	reply.Large = r.Steps && (r.InParts || r.UnlessLarge) && isLarge(f.header)
	if reply.Large && r.UnlessLarge {
		return reply, nil
	}
	if err := f.unpack(ctx); err != nil {
		return nil, err
	}
	if reply.Large {
		return reply, e.sendInParts(ctx, f, r)
	}
	if r.Steps {
		err = memory.Of(ctx).Need(ctx, memory.Copies*rowBytes(f.header))
	} else {
		err = f.needSpec(ctx, 0)
	}
	if err != nil {
		return nil, err
	}
	reply.Workflow = f.view.Detail(f.header, r.Steps)
	return reply, nil
}

// explain says what a workflow waits for. It watches the whole state, since any other workflow may hold that.
func (e *endpoints) explain(ctx context.Context, r *msg.WhyRequest) (*msg.WhyReply, error) {
	view, meta, err := e.queryIn(ctx, r.Namespace, r.QueryOptions, e.watchAll)
	if err != nil {
		return nil, err
	}
	reply := &msg.WhyReply{QueryMeta: meta}
	header, err := findWorkflow(view, meta, r.WorkflowRef)
	if header == nil {
		return reply, err
	}
	if err := (workflowView{view, header, meta}).needSpec(ctx, 0); err != nil {
		return nil, err
	}
	reply.Why = why.Explain(view, header)
	return reply, nil
}
