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

// Workflow is a workflow that is being read from the servers. The steps and outputs of a large one arrive only while it is shown.
type Workflow struct {
	// Detail is nil if there is no such workflow.
	Detail *msg.WorkflowDetail
	msg.QueryMeta
	// rest yields the parts that have yet to arrive, and stop ends their call. Both are nil if Detail is all.
	rest iter.Seq2[*msg.WorkflowDetail, error]
	stop func()
	// hasNodes is set if rest begins with the nodes.
	hasNodes bool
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
	w.Detail, w.QueryMeta, w.stop, w.hasNodes = first.Workflow, first.QueryMeta, stop, request.Steps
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
		need += memory.SpecBytes(stored.Source())
	}
	if err := x.Memory.Need(x.Context(), need); err != nil {
		return nil, nil, err
	}
	if !w.hasNodes {
		return view.WorkflowInParts(w.Detail, nil)
	}
	return view.WorkflowInParts(w.Detail, w.rest)
}

// Whole returns what WriteJSON writes as the workflow, given what Show has returned.
func (w *Workflow) Whole(shown *api.Workflow, nodes view.Nodes) any {
	if nodes == nil && w.rest == nil {
		return shown
	}
	status := struct {
		*api.WorkflowStatus
		Nodes   Object `json:"nodes,omitzero"`
		Outputs any    `json:"outputs,omitzero"`
	}{WorkflowStatus: &shown.Status, Outputs: w.Outputs(shown.Status.Outputs)}
	if nodes != nil {
		status.Nodes = func(add func(string, any) error) error {
			return nodes(func(n *api.NodeStatus) error { return add(n.ID, n) })
		}
	}
	return struct {
		*api.Workflow
		Status any `json:"status"`
	}{shown, status}
}

// Outputs adds the parameters that have yet to arrive to the outputs that Show has returned. It must be written after the nodes.
// It returns nil if there are no outputs.
func (w *Workflow) Outputs(shown *api.Outputs) any {
	if w.rest == nil || !w.Detail.OutputsFollow {
		if shown == nil {
			return nil
		}
		return shown
	}
	return struct {
		Parameters Array `json:"parameters"`
		*api.Outputs
	}{Outputs: shown, Parameters: func(add func(any) error) error {
		for part, err := range w.rest {
			for i := 0; err == nil && i < len(part.Globals); i++ {
				err = add(api.Parameter{Name: part.Globals[i].Name, Value: part.Text(part.Globals[i].Value)})
			}
			if err != nil {
				return err
			}
		}
		return nil
	}}
}
