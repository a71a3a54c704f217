package rpc

import (
	"context"
	"iter"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state/graph"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// storedBytes estimates the memory that all rows of a workflow take.
func storedBytes(w *structs.Workflow) int { return w.Bytes + w.Steps*memory.StepBytes }

// rowBytes is storedBytes for a reply, where values are whole.
func rowBytes(w *structs.Workflow) int { return storedBytes(w) + w.SplicedBytes }

// isLarge reports whether a workflow's rows are more than one message should carry.
func isLarge(w *structs.Workflow) bool { return rowBytes(w) > limits.StreamPartBytes }

// outputsExceed reports whether the workflow's output parameters are longer than some bytes together. It reads no further than that.
func (f workflowView) outputsExceed(bytes int) bool {
	if rowBytes(f.header) <= bytes {
		return false
	}
	for global := range f.view.Globals(f.header.ID) {
		bytes -= len(f.view.Text(f.header.ID, global.Value))
		if bytes < 0 {
			return true
		}
	}
	return false
}

// withoutOutputs returns a workflow's rows, but for its steps and its output parameters.
func (f workflowView) withoutOutputs() *msg.WorkflowDetail {
	d := &msg.WorkflowDetail{Header: f.header, Spec: f.view.Spec(f.header.ID), Index: f.view.IndexOf(f.header), OutputsFollow: true}
	for global := range f.view.Globals(f.header.ID) {
		if global.Artifact != nil {
			d.Globals = append(d.Globals, global)
			f.view.AddHolders(d, *global.Artifact)
		}
	}
	return d
}

// partSender sends the parts of one answer, at the pace of its reader.
type partSender struct {
	stream msg.Stream
	meta   msg.QueryMeta
	sent   int64
}

func (s *partSender) send(ctx context.Context, d *msg.WorkflowDetail) error {
	if err := memory.Of(ctx).Need(ctx, memory.Copies*max(memory.SizeOf(d), limits.StreamPartBytes)); err != nil {
		return err
	}
	_, err := s.stream.Exchange(msg.Part{Offset: s.sent, Workflow: d, QueryMeta: s.meta})
	s.sent++
	return err
}

// sendRows sends at least one part. add puts a row in a part, and returns how many bytes its reader will make of it.
func sendRows[Row any](ctx context.Context, s *partSender, rows iter.Seq[Row], add func(*msg.WorkflowDetail, Row) int) error {
	part, bytes := &msg.WorkflowDetail{Values: map[string]string{}}, 0
	for row := range rows {
		if bytes >= limits.StreamPartBytes {
			if err := s.send(ctx, part); err != nil {
				return err
			}
			part, bytes = &msg.WorkflowDetail{Values: map[string]string{}}, 0
		}
		bytes += add(part, row)
	}
	return s.send(ctx, part)
}

// sendInParts sends a workflow from one view: head, then the nodes if they are wanted, and then the outputs that head lacks.
func (e *endpoints) sendInParts(ctx context.Context, f workflowView, r *msg.WorkflowRequest, head *msg.WorkflowDetail) (err error) {
	s := &partSender{stream: guardStream(ctx, e, r.Stream, readers, r), meta: f.meta}
	if r.Steps {
		err = f.sendWithNodes(ctx, s, head)
	} else {
		err = s.send(ctx, head)
	}
	if err != nil || !head.OutputsFollow {
		return err
	}
	if err := s.send(ctx, &msg.WorkflowDetail{}); err != nil {
		return err
	}
	return sendRows(ctx, s, f.view.Globals(f.header.ID), func(part *msg.WorkflowDetail, global *structs.Global) int {
		if global.Artifact != nil {
			return 0
		}
		part.Globals = append(part.Globals, global)
		return memory.SizeOf(global) + addValue(part, f.view, f.header.ID, global.Value)
	})
}

// sendWithNodes reads the steps twice, so that only their graph and one part are in memory.
func (f workflowView) sendWithNodes(ctx context.Context, s *partSender, head *msg.WorkflowDetail) error {
	if err := f.needSpec(ctx, f.header.Steps*graph.BytesPerStep+memory.Copies*limits.StreamPartBytes); err != nil {
		return err
	}
	compiled, err := program.Load(head.Spec.Source())
	if err != nil {
		return err
	}
	g := graph.New(f.header, f.view.Steps(f.header.ID, structs.TopSeq), compiled)
	head.Locks = g.Locks()
	if err := s.send(ctx, head); err != nil {
		return err
	}
	return sendRows(ctx, s, f.view.Steps(f.header.ID, structs.TopSeq), func(part *msg.WorkflowDetail, step *structs.Step) int {
		if step.Hidden {
			return 0
		}
		part.Nodes = append(part.Nodes, g.Node(step))
		// A part carries a shared value once, but counts it for each use. So a reader that keeps up takes every part soon.
		return memory.SizeOf(&part.Nodes[len(part.Nodes)-1]) + addValues(part, f.view, step)
	})
}

// needSpec waits for the memory to decode and compile the workflow's spec, and for some more.
func (f workflowView) needSpec(ctx context.Context, more int) error {
	// The header only bounds the spec's size. Reading the row to measure it pays off if that bound is high.
	bytes := memory.SpecCopies * f.header.Bytes
	if bytes > memory.FreeBytes {
		bytes = memory.SpecBytes(f.view.Spec(f.header.ID).Source())
	}
	return memory.Of(ctx).Need(ctx, bytes+more)
}
