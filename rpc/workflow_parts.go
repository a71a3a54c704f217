package rpc

import (
	"context"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state/graph"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// rowBytes estimates the memory that all rows of a workflow take in a reply, where values are whole.
func rowBytes(w *structs.Workflow) int { return w.Bytes + w.SplicedBytes + w.Steps*memory.StepBytes }

// isLarge reports whether a workflow's rows are more than one message should carry.
func isLarge(w *structs.Workflow) bool { return rowBytes(w) > limits.StreamPartBytes }

// sendInParts sends a workflow from one view, at the pace of its reader. The first part has all but its steps, and the later ones
// have its nodes. It reads the steps twice, so that only their graph and one part are in memory.
func (e *endpoints) sendInParts(ctx context.Context, f workflowView, r *msg.WorkflowRequest) error {
	if err := f.needSpec(ctx, f.header.Steps*graph.BytesPerStep+memory.Copies*limits.StreamPartBytes); err != nil {
		return err
	}
	head := f.view.Detail(f.header, false)
	compiled, err := program.Load(head.Spec.Source())
	if err != nil {
		return err
	}
	g := graph.New(f.header, f.view.Steps(f.header.ID, structs.TopSeq), compiled)
	head.Locks = g.Locks()

	stream, sent := guardStream(ctx, e, r.Stream, readers, r), int64(0)
	send := func(d *msg.WorkflowDetail) error {
		if err := memory.Of(ctx).Need(ctx, memory.Copies*memory.SizeOf(d)); err != nil {
			return err
		}
		_, err := stream.Exchange(msg.Part{Offset: sent, Workflow: d, QueryMeta: f.meta})
		sent++
		return err
	}
	if err := send(head); err != nil {
		return err
	}
	part, shownBytes := &msg.WorkflowDetail{Values: map[string]string{}}, 0
	for s := range f.view.Steps(f.header.ID, structs.TopSeq) {
		if s.Hidden {
			continue
		}
		if shownBytes >= limits.StreamPartBytes {
			if err := send(part); err != nil {
				return err
			}
			part, shownBytes = &msg.WorkflowDetail{Values: map[string]string{}}, 0
		}
		part.Nodes = append(part.Nodes, g.Node(s))
		// A part carries a shared value once, but counts it for each use. So a reader that keeps up takes every part soon.
		shownBytes += memory.SizeOf(&part.Nodes[len(part.Nodes)-1]) + addValues(part, f.view, s)
	}
	return send(part)
}

// needSpec waits for the memory to decode and compile the workflow's spec, and for some more.
func (f workflowView) needSpec(ctx context.Context, more int) error {
	// The header only bounds the spec's size. Reading the row to measure it pays off if that bound is high.
	bytes := f.header.Bytes
	if memory.SpecCopies*bytes > memory.FreeBytes {
		bytes = len(f.view.Spec(f.header.ID).Source())
	}
	return memory.Of(ctx).Need(ctx, memory.SpecCopies*bytes+more)
}
