package rpc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/state/selector"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// retry runs the failed parts of a workflow again. It looks for the workflow outside the archive first, and then in it.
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
			err = e.notFoundAnywhere(r.Ref())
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
	if header == nil || !header.Phase.Finished() || f.view.Request(r.Namespace, r.RequestID) != nil {
		return nil // The leader's loop will refuse the retry, or answer a repeated one.
	}
	f.header = header
	if err := f.unpack(ctx); err != nil {
		return err
	}
	view := f.view
	picks, _ := selector.Parse(r.Selector) // The caller has checked it.
	var unrestartable *structs.Step
	for s := range view.Steps(header.ID, structs.EntrySeq) {
		if !picks.Matches(view.Reader, header, s) {
			continue
		}
		if s.Restartable(func(seq structs.Seq) *structs.Step { return view.Step(header.ID, seq) }) {
			return nil
		}
		unrestartable = s
	}
	if unrestartable != nil {
		return msg.Errorf(msg.CodeConflict,
			"%q matches only steps of hooks or of earlier attempts, such as %s; they run again with the step that they belong to, so select that",
			r.Selector, header.StepName(unrestartable))
	}
	return msg.Errorf(msg.CodeConflict, "no step of workflow %s matches %q", header.Name, r.Selector)
}

const resubmittedLabel = "workflows.argoproj.io/resubmitted-from-workflow"

// resubmit starts a new workflow from another's spec. It reads that source here and hands the leader's loop
// an ordinary submission, so that a large source does not stall the loop.
func (e *endpoints) resubmit(ctx context.Context, r *msg.ResubmitRequest) (*msg.ActionReply, error) {
	if err := checkParameters(r.Parameters); err != nil {
		return nil, err
	}
	f, err := e.queryWorkflow(ctx, r.Ref(), msg.QueryOptions{})
	if err != nil {
		return nil, err
	}
	// A repeated request gets the first answer, even if the source has since been changed or deleted.
	if earlier := f.view.Repeated(r.Namespace, r.RequestID, callerOf(ctx).digest()); earlier != nil && earlier.Err == nil {
		return &msg.ActionReply{Workflow: e.describe(earlier.Workflow)}, nil
	}
	source := f.orArchived(r.Ref())
	if source == nil {
		return nil, e.notFoundAnywhere(r.Ref())
	}
	if r.Memoized && !source.Phase.Bad() {
		return nil, msg.Errorf(msg.CodeConflict,
			"workflow %s is %s, and only one that is Failed or Error can be resubmitted memoized", source.Name, source.Phase)
	}
	event, err := e.resubmission(ctx, f.view, source, r)
	if err != nil {
		return nil, err
	}
	return e.actOnWorkflow(ctx, &r.ObjectRequest, event)
}

// resubmission builds the event that starts the successor of source. Linking is as costly as parsing, so it takes a parser slot.
func (e *endpoints) resubmission(ctx context.Context, view *state.View, source *structs.Workflow, r *msg.ResubmitRequest) (event msg.SubmitEvent, err error) {
	whole, copyBytes := workflowView{view: view, header: source}, 0
	if r.Memoized {
		copyBytes = storedBytes(source)
	}
	if err := whole.unpack(ctx); err != nil {
		return event, err
	}
	if err := whole.needSpec(ctx, copyBytes); err != nil {
		return event, err
	}
	release, err := e.parsers.acquire(ctx, smallFileBytes)
	if err != nil {
		return event, err
	}
	defer release()
	unpacked := whole.view
	stored := unpacked.Spec(source.ID)
	workflow, err := successor(source, stored, r.Parameters)
	if err != nil {
		return event, err
	}
	f := file{name: "workflow " + source.Name, namespace: source.Namespace, view: view, caller: callerOf(ctx)}
	f.Bundle = &manifest.Bundle{Workflows: []*spec.Workflow{workflow}}
	f.sourceTemplates = library.Kept(view.Reader, stored)
	event, err = f.submission()
	if err != nil || !r.Memoized {
		return event, err
	}
	if err := f.checkUnchanged(stored); err != nil {
		return event, err
	}
	if event.Copy, err = archive.Copy(unpacked, source, limits.PlanRows); err != nil {
		return event, tooLarge(err)
	}
	event.Copy.NewParameters = len(r.Parameters) > 0
	return event, nil
}

// checkUnchanged refuses a memoized resubmission if the templates or defaults have changed, since the copied steps would no longer match them.
func (f file) checkUnchanged(stored *structs.Spec) error {
	var submitted spec.WorkflowSpec
	if err := json.Unmarshal(stored.JSON, &submitted); err != nil || stored.Linked == nil {
		return err
	}
	again, err := library.Library{State: f.view.Reader, Namespace: f.namespace, Given: f.sourceTemplates}.Submission(spec.ObjectMeta{}, &submitted)
	if err != nil || !bytes.Equal(again.Linked, stored.Linked) {
		return msg.Errorf(msg.CodeConflict, "the templates or defaults of %s have changed since it ran; retry it, or resubmit it without memoizing", f.name)
	}
	return nil
}

// successor returns the source workflow as it was submitted, with the parameters that its retries set and then the given ones.
func successor(source *structs.Workflow, stored *structs.Spec, parameters []structs.NamedText) (*spec.Workflow, error) {
	w := &spec.Workflow{Metadata: spec.ObjectMeta{
		GenerateName: cmp.Or(stored.GenerateName, source.Name+"-"), Labels: map[string]string{}, Annotations: stored.Annotations,
	}}
	maps.Copy(w.Metadata.Labels, stored.Labels)
	w.Metadata.Labels[resubmittedLabel] = source.Name
	if err := json.Unmarshal(stored.JSON, &w.Spec); err != nil {
		return nil, fmt.Errorf("reading the stored spec: %w", err)
	}
	w.Spec.Shutdown = ""
	for _, p := range slices.Concat(stored.Overrides(), parameters) {
		w.Spec.SetParameter(p.Name, p.Text)
	}
	return w, nil
}
