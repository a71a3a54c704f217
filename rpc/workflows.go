package rpc

import (
	"context"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state/why"
	"github.com/weirflow/weir/structs/limits"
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
	brief, mayStream := r.Brief && !r.Steps, r.InParts || r.UnlessLarge
	reply.Large = mayStream && r.Steps && isLarge(f.header)
	if reply.Large && r.UnlessLarge {
		return reply, nil
	}
	if !brief {
		if err := f.unpack(ctx); err != nil {
			return nil, err
		}
	}
	largeOutputs := f.outputsExceed(limits.StreamPartBytes)
	reply.Large = reply.Large || mayStream && largeOutputs
	// The parts of a large reply are counted as they are sent.
	if !reply.Large && (r.Steps || largeOutputs) {
		err = memory.Of(ctx).Need(ctx, memory.Copies*rowBytes(f.header))
	} else if !reply.Large && !brief {
		err = f.needSpec(ctx, 0)
	}
	if err != nil {
		return nil, err
	}
	var d *msg.WorkflowDetail
	if reply.Large && largeOutputs {
		d = f.withoutOutputs()
	} else {
		d = f.view.Detail(f.header, r.Steps && !reply.Large)
	}
	if brief {
		d.Spec = new(*d.Spec)
		d.Spec.JSON, d.Spec.Linked, d.Spec.Templates = nil, nil, nil
	}
	if reply.Large && r.InParts {
		return reply, e.sendInParts(ctx, f, r, d)
	}
	reply.Workflow = d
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
