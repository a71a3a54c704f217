package rpc

import (
	"context"
	"fmt"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// logs reads part of a task's log from the node that holds it, through whichever server that is connected to.
func (e *endpoints) logs(ctx context.Context, r *msg.StepLogsRequest) (*msg.LogsReply, error) {
	if !callerOf(ctx).reads(structs.AllNamespaces) && !e.ownsAllocation(r) {
		// The log may be another namespace's. Answer with an empty one and not a refusal, since a retry may just have reset the step.
		return &msg.LogsReply{Next: r.Part.Offset, Ended: true}, nil
	}
	part := r.Part
	holder := func() structs.NodeID { return e.Store.View().Holder(r.Part.Node, r.Part.Allocation) }
	ask := func() (*msg.LogsReply, error) {
		part.Node = holder()
		return askNode(ctx, e, part.Node, transport.ClientLogs, transport.ServerLogs, &part)
	}
	reply, err := ask()
	if holder() != part.Node {
		reply, err = ask() // A drain has moved the log meanwhile, so the old holder may have had nothing to give.
	}
	if msg.CodeOf(err) == msg.CodeUnavailable && !e.stopping() {
		return &msg.LogsReply{Next: part.Offset, Away: e.whyLogIsAway(part.Node)}, nil
	}
	return reply, err
}

// ownsAllocation reports whether the request's allocation is that of a step in the namespace which the rule has checked.
func (e *endpoints) ownsAllocation(r *msg.StepLogsRequest) bool {
	view := e.Store.View()
	header, step := view.Workflow(r.Workflow), view.Step(r.Workflow, r.Step)
	return header != nil && header.Namespace == r.Namespace && step != nil && step.Allocation == r.Part.Allocation && step.Node == r.Part.Node
}

func (e *endpoints) whyLogIsAway(id structs.NodeID) string {
	switch node := e.Store.View().Node(id); {
	case node == nil:
		return "the node that kept this log has been purged"
	case node.Connected():
		return fmt.Sprintf("the node %s, which keeps this log, does not answer", node.Name)
	default:
		return fmt.Sprintf("the node %s, which keeps this log, is away (%s)", node.Name, node.Status)
	}
}

// logsHere serves another server's read from a node that is connected to this one.
func (e *endpoints) logsHere(ctx context.Context, r *msg.LogsRequest) (*msg.LogsReply, error) {
	return askHere(ctx, e, r.Node, transport.ClientLogs, r)
}
