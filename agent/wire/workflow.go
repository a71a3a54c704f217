package wire

import (
	"context"
	"iter"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// Workflow is a workflow that is being read from the servers. The steps of a large one arrive only while it is shown.
type Workflow struct {
	// Detail is nil if there is no such workflow.
	Detail *msg.WorkflowDetail
	msg.QueryMeta
	// rest yields the parts that have yet to arrive, and stop ends their call. Both are nil if Detail is all.
	rest iter.Seq2[*msg.WorkflowDetail, error]
	stop func()
}

var errSenderStopped = msg.Errorf(msg.CodeUnavailable, "the server that was sending the workflow has stopped")

// OpenWorkflow begins to read a workflow. Close must be called unless there is an error.
func (x *Exchange) OpenWorkflow(request msg.WorkflowRequest) (*Workflow, error) {
	first := request
	first.UnlessLarge = true
	reply, err := Ask(x, transport.WorkflowGet, &first)
	if err != nil {
		return nil, err
	}
	if !reply.Large {
		return &Workflow{Detail: reply.Workflow, QueryMeta: reply.QueryMeta}, nil
	}
	request.Index, request.InParts = 0, true // The wait is over.
	return x.openInParts(request)
}

// openInParts makes the call in a coroutine, which goes on whenever the next part is wanted.
func (x *Exchange) openInParts(request msg.WorkflowRequest) (*Workflow, error) {
	var (
		reply *msg.WorkflowReply
		err   error
		w     Workflow
	)
	next, stop := iter.Pull(func(yield func(msg.Part) bool) {
		var taken int64
		request.Exchange = func(part msg.Part) (msg.Part, error) {
			if part.Offset != taken {
				// The call has been tried again, on another state.
				return msg.Part{}, errSenderStopped
			}
			taken++
			if wanted := yield(part); !wanted {
				return msg.Part{}, context.Canceled
			}
			return msg.Part{}, nil
		}
		reply, err = Ask(x, transport.WorkflowGet, &request)
	})
	first, inParts := next()
	if !inParts {
		if err != nil {
			return nil, err
		}
		return &Workflow{Detail: reply.Workflow, QueryMeta: reply.QueryMeta}, nil
	}
	w.Detail, w.QueryMeta, w.stop = first.Workflow, first.QueryMeta, stop
	w.rest = func(yield func(*msg.WorkflowDetail, error) bool) {
		for part, more := next(); more; part, more = next() {
			if wanted := yield(part.Workflow, nil); !wanted {
				return
			}
		}
		// A later try that finds the workflow small or gone answers without any part.
		if err == nil && !reply.Large {
			err = errSenderStopped
		}
		if err != nil {
			yield(nil, err)
		}
	}
	return &w, nil
}

func (w *Workflow) Close() {
	if w != nil && w.stop != nil {
		w.stop()
	}
}

// Show converts a workflow to Argo's shape, once there is memory for that. Its nodes come apart, and can be walked only once.
func (x *Exchange) Show(w *Workflow) (*api.Workflow, view.Nodes, error) {
	need := memory.Copies * memory.StepBytes * len(w.Detail.Steps)
	if stored := w.Detail.Spec; stored != nil {
		need += memory.SpecCopies * len(stored.Source())
	}
	if err := x.Memory.Need(x.Context(), need); err != nil {
		return nil, nil, err
	}
	return view.WorkflowInParts(w.Detail, w.rest)
}

// WithNodes returns what WriteJSON writes as a workflow with its nodes.
func WithNodes(w *api.Workflow, nodes view.Nodes) any {
	if nodes == nil {
		return w
	}
	type status struct {
		*api.WorkflowStatus
		Nodes Object `json:"nodes"`
	}
	return struct {
		*api.Workflow
		Status status `json:"status"`
	}{w, status{&w.Status, func(add func(string, any) error) error {
		return nodes(func(n *api.NodeStatus) error { return add(n.ID, n) })
	}}}
}
