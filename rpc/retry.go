package rpc

import (
	"cmp"
	"context"

	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/state/selector"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// retry looks for the workflow outside the archive first, and then in it.
func (e *endpoints) retry(ctx context.Context, r *msg.RetryRequest) (*msg.ActionReply, error) {
	if err := cmp.Or(checkNodeSelector(r.Selector), checkParameters(r.Parameters)); err != nil {
		return nil, err
	}
	if err := e.checkRestart(ctx, r); err != nil {
		return nil, err
	}
	event := msg.RetryEvent{WorkflowRef: r.Ref(), RestartSuccessful: r.RestartSuccessful, Selector: r.Selector, Parameters: lastOfEach(r.Parameters)}
	reply, err := e.actOnWorkflow(ctx, &r.ObjectRequest, event)
	if msg.CodeOf(err) == msg.CodeNotFound && !r.Archived {
		// Try the archive next. The refusal has not used up the request's ID.
		event.Archived = true
		reply, err = e.actOnWorkflow(ctx, &r.ObjectRequest, event)
		if msg.CodeOf(err) == msg.CodeNotFound {
			err = nowhere(r.Ref())
		}
	}
	if err == nil {
		reply.Warnings = retryWarnings(r, reply.Workflow)
	}
	return reply, err
}

func retryWarnings(r *msg.RetryRequest, retried *msg.WorkflowDetail) (warnings []msg.Fault) {
	if r.RestartSuccessful != (r.Selector != "") {
		warnings = append(warnings, msg.Fault{
			Message: "restarting successful steps and a node field selector work only together; just the failed steps run again",
		})
	}
	if retried.Spec == nil || len(retried.Spec.Retries) == 0 {
		return warnings
	}
	for _, change := range retried.Spec.Retries[len(retried.Spec.Retries)-1].Parameters {
		if change.From == nil {
			warnings = append(warnings, msg.Fault{Message: "the workflow had no parameter " + change.Name + ", so it was added; is it misspelt?"})
		}
	}
	return warnings
}

// checkRestart refuses a selector that would restart nothing. It searches the steps here because that would stall the leader's loop.
func (e *endpoints) checkRestart(ctx context.Context, r *msg.RetryRequest) error {
	if !r.RestartSuccessful || r.Selector == "" {
		return nil
	}
	f, err := e.queryWorkflow(ctx, r.Ref(), msg.QueryOptions{})
	if err != nil {
		return err
	}
	header := f.orArchived(r.Ref())
	if header == nil || !header.Phase.Finished() || f.view.Request(r.RequestID) != nil {
		return nil
	}
	view, err := archive.Whole(f.view, header)
	if err != nil {
		return err
	}
	picks, _ := selector.Parse(r.Selector)
	var excluded *structs.Step
	for s := range view.Steps(header.ID, structs.EntrySeq) {
		if !picks.Matches(view.Reader, header, s) {
			continue
		}
		if s.Restartable(func(seq structs.Seq) *structs.Step { return view.Step(header.ID, seq) }) {
			return nil
		}
		excluded = s
	}
	if excluded != nil {
		return msg.Errorf(msg.CodeConflict,
			"%q matches only steps of hooks or of earlier attempts, such as %s; they run again with the step that they belong to, so select that",
			r.Selector, header.StepName(excluded))
	}
	return msg.Errorf(msg.CodeConflict, "no step of workflow %s matches %q", header.Name, r.Selector)
}
