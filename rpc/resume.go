package rpc

import (
	"context"

	"github.com/weirflow/weir/state/why"
	"github.com/weirflow/weir/structs"
)

func (e *endpoints) resume(ctx context.Context, r *structs.ObjectRequest) (*structs.ActionReply, error) {
	return e.withWaits(e.actOnWorkflow(ctx, "resume", r, structs.ResumeEvent{WorkflowRef: r.Ref()}))
}

func (e *endpoints) unsuspend(ctx context.Context, r *structs.ObjectRequest) (*structs.ActionReply, error) {
	return e.withWaits(e.actOnWorkflow(ctx, "unsuspend", r, structs.UnsuspendEvent{WorkflowRef: r.Ref()}))
}

// withWaits adds a warning for each suspend step that the action has left waiting.
func (e *endpoints) withWaits(reply *structs.ActionReply, err error) (*structs.ActionReply, error) {
	if err != nil {
		return nil, err
	}
	for _, text := range why.StillSuspended(e.Store.View().Reader, reply.Workflow.Header) {
		reply.Warnings = append(reply.Warnings, structs.Fault{Message: text})
	}
	return reply, nil
}
