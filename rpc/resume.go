package rpc

import (
	"context"

	"github.com/weirflow/weir/state/why"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) resume(ctx context.Context, r *msg.ObjectRequest) (*msg.ActionReply, error) {
	return e.withWaits(e.actOnWorkflow(ctx, "resume", r, msg.ResumeEvent{WorkflowRef: r.Ref()}))
}

func (e *endpoints) unsuspend(ctx context.Context, r *msg.ObjectRequest) (*msg.ActionReply, error) {
	return e.withWaits(e.actOnWorkflow(ctx, "unsuspend", r, msg.UnsuspendEvent{WorkflowRef: r.Ref()}))
}

// withWaits adds a warning for each suspend step that the action has left waiting.
func (e *endpoints) withWaits(reply *msg.ActionReply, err error) (*msg.ActionReply, error) {
	if err != nil {
		return nil, err
	}
	for _, text := range why.StillSuspended(e.Store.View().Reader, reply.Workflow.Header) {
		reply.Warnings = append(reply.Warnings, msg.Fault{Message: text})
	}
	return reply, nil
}
