package rpc

import (
	"context"
	"fmt"

	"github.com/weirflow/weir/structs"
)

func (e *endpoints) submit(ctx context.Context, r *structs.FileRequest) (*structs.ActionReply, error) {
	event, warnings, err := parse(ctx, e.parsers, r, file.submission)
	if err != nil {
		return nil, err
	}
	receipt, err := e.write(ctx, r.RequestID, event, []byte("submit"), []byte(r.Namespace), r.Data)
	if err != nil {
		return nil, err
	}
	for _, object := range receipt.Objects {
		if object.Change == structs.ChangeDiffers {
			warnings = append(warnings, structs.Fault{File: r.File, Message: fmt.Sprintf(
				"the %s %q exists with other content, and was left alone; apply the file to update it", object.Kind, object.Name)})
		}
	}
	return &structs.ActionReply{Workflow: e.describe(receipt.Workflow), Warnings: warnings}, nil
}

func (e *endpoints) shutDown(strategy structs.Shutdown) func(context.Context, *structs.ObjectRequest) (*structs.ActionReply, error) {
	return func(ctx context.Context, r *structs.ObjectRequest) (*structs.ActionReply, error) {
		receipt, err := e.act(ctx, string(strategy), r, structs.ShutdownEvent{WorkflowRef: workflowRef(r), Strategy: strategy})
		if err != nil {
			return nil, err
		}
		return &structs.ActionReply{Workflow: e.describe(receipt.Workflow)}, nil
	}
}

func (e *endpoints) deleteWorkflow(ctx context.Context, r *structs.ObjectRequest) (*structs.ActionReply, error) {
	receipt, err := e.act(ctx, "delete workflow", r, structs.DeleteEvent{WorkflowRef: workflowRef(r)})
	if err != nil {
		return nil, err
	}
	return &structs.ActionReply{Workflow: &structs.WorkflowDetail{Header: receipt.Workflow}}, nil
}

func workflowRef(r *structs.ObjectRequest) structs.WorkflowRef {
	return structs.WorkflowRef{Namespace: r.Namespace, Name: r.Name}
}

// describe adds the spec to the header that a write left, unless the workflow has been deleted since.
func (e *endpoints) describe(header *structs.Workflow) *structs.WorkflowDetail {
	view := e.Store.View()
	if now := view.Workflow(header.ID); now == nil || now.Deleting {
		return &structs.WorkflowDetail{Header: header}
	}
	return view.Detail(header, false)
}
