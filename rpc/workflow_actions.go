package rpc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/state/selector"
	"github.com/weirflow/weir/state/why"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) serveWorkflowActions() {
	serve(e, transport.WorkflowStop, submitters, e.shutDown(structs.ShutdownStop))
	serve(e, transport.WorkflowTerminate, submitters, e.shutDown(structs.ShutdownTerminate))
	serve(e, transport.WorkflowDelete, submitters, e.deleteWorkflow)
	serve(e, transport.WorkflowSuspend, submitters, plainAction[msg.SuspendEvent](e))
	serve(e, transport.WorkflowResume, submitters, e.warnOfWaits(plainAction[msg.ResumeEvent](e)))
	serve(e, transport.WorkflowUnsuspend, submitters, e.warnOfWaits(plainAction[msg.UnsuspendEvent](e)))
	serve(e, transport.WorkflowSet, submitters, e.set)
	serve(e, transport.WorkflowRetry, submitters, e.retry)
	serve(e, transport.WorkflowResubmit, submitters, e.resubmit)
}

// actionHandler serves an action on a workflow that takes no options.
type actionHandler = handler[msg.ObjectRequest, msg.ActionReply]

// plainEvent is an event that only names a workflow.
type plainEvent interface {
	msg.Event
	~struct{ structs.WorkflowRef }
}

// plainAction returns the handler that commits an E for the workflow which the request names.
func plainAction[E plainEvent](e *endpoints) actionHandler {
	return func(ctx context.Context, r *msg.ObjectRequest) (*msg.ActionReply, error) {
		return e.actOnWorkflow(ctx, r, E{WorkflowRef: r.Ref()})
	}
}

func (e *endpoints) shutDown(strategy structs.Shutdown) actionHandler {
	return func(ctx context.Context, r *msg.ObjectRequest) (*msg.ActionReply, error) {
		return e.actOnWorkflow(ctx, r, msg.ShutdownEvent{WorkflowRef: r.Ref(), Strategy: strategy})
	}
}

// warnOfWaits adds to an action's reply a warning for each suspend step that it has left waiting.
func (e *endpoints) warnOfWaits(action actionHandler) actionHandler {
	return func(ctx context.Context, r *msg.ObjectRequest) (*msg.ActionReply, error) {
		reply, err := action(ctx, r)
		if err != nil {
			return nil, err
		}
		for _, text := range why.StillSuspended(e.Store.View().Reader, reply.Workflow.Header) {
			reply.Warnings = append(reply.Warnings, msg.Fault{Message: text})
		}
		return reply, nil
	}
}

func (e *endpoints) set(ctx context.Context, r *msg.SetRequest) (*msg.ActionReply, error) {
	if err := checkSetting(&r.Setting); err != nil {
		return nil, err
	}
	event := msg.SetEvent{WorkflowRef: r.Ref(), Setting: r.Setting}
	event.Outputs = lastOfEach(r.Outputs)
	return e.actOnWorkflow(ctx, &r.ObjectRequest, event)
}

func checkSetting(s *structs.Setting) error {
	switch {
	case s.Selector == "":
		return msg.Errorf(msg.CodeInvalid, "a node field selector must say which suspend steps to set")
	case s.Phase != "" && !s.Phase.Completed():
		return msg.Errorf(msg.CodeInvalid, "a step cannot be set to the phase %.80q: use Succeeded, Failed or Error", s.Phase)
	case s.Phase == "" && s.Message == "" && len(s.Outputs) == 0:
		return msg.Errorf(msg.CodeInvalid, "there is nothing to set: give a phase, a message or an output parameter")
	}
	return cmp.Or(tooLarge(limits.ActionTextBytes.Check("the message", len(s.Message))), checkNodeSelector(s.Selector), checkParameters(s.Outputs))
}

func (e *endpoints) deleteWorkflow(ctx context.Context, r *msg.ObjectRequest) (*msg.ActionReply, error) {
	receipt, err := e.writeNamed(ctx, r, msg.DeleteEvent{WorkflowRef: r.Ref()})
	return &msg.ActionReply{Workflow: &msg.WorkflowDetail{Header: receipt.Workflow}}, err
}

// actOnWorkflow commits an event about a workflow, and answers with the workflow as the write left it.
func (e *endpoints) actOnWorkflow(ctx context.Context, r *msg.ObjectRequest, event msg.Event) (*msg.ActionReply, error) {
	receipt, err := e.writeNamed(ctx, r, event)
	if err != nil {
		return nil, err
	}
	return &msg.ActionReply{Workflow: e.describe(receipt.Workflow)}, nil
}

// describe adds the spec to the header that a write left, unless the workflow has been deleted since. It does not
// unpack an archived workflow, so that a retry from the archive is answered at once at any size.
func (e *endpoints) describe(header *structs.Workflow) *msg.WorkflowDetail {
	view := e.Store.View()
	now := view.Workflow(header.ID)
	if now == nil || now.Deleting {
		return &msg.WorkflowDetail{Header: header}
	}
	detail := view.Detail(header, false)
	if *now != *header {
		// The workflow has changed since the write. A low index makes a watch that starts here see that change.
		detail.Index = structs.FirstIndex
	}
	return detail
}

func checkNodeSelector(text string) error {
	if err := limits.ActionTextBytes.Check("the node field selector", len(text)); err != nil {
		return tooLarge(err)
	}
	// A blank selector would match every step, and is most likely an unset variable in a script.
	if text != "" && strings.TrimSpace(text) == "" {
		return msg.Errorf(msg.CodeInvalid, "the node field selector is blank")
	}
	_, err := selector.Parse(text)
	return invalid(err)
}

func checkParameters(parameters []structs.NamedText) error {
	if err := limits.ActionParameters.Check("the number of parameters", len(parameters)); err != nil {
		return tooLarge(err)
	}
	for _, p := range parameters {
		if !spec.ParameterName.MatchString(p.Name) {
			return msg.Errorf(msg.CodeInvalid, "%.80q is not a valid parameter name: %s", p.Name, spec.ParameterNameAdvice)
		}
		if err := limits.ParameterBytes.Check("the value of "+p.Name, len(p.Text)); err != nil {
			return tooLarge(err)
		}
	}
	return nil
}

// lastOfEach keeps only the last value of each name, as a submission does.
func lastOfEach(parameters []structs.NamedText) (kept []structs.NamedText) {
	for _, p := range parameters {
		kept = append(slices.DeleteFunc(kept, func(earlier structs.NamedText) bool { return earlier.Name == p.Name }), p)
	}
	return kept
}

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
			err = notFoundAnywhere(r.Ref())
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

const resubmittedLabel = "workflows.argoproj.io/resubmitted-from-workflow"

// resubmit reads the source workflow here and hands the leader's loop an ordinary submission, so that a large source does not stall the loop.
func (e *endpoints) resubmit(ctx context.Context, r *msg.ResubmitRequest) (*msg.ActionReply, error) {
	if err := checkParameters(r.Parameters); err != nil {
		return nil, err
	}
	f, err := e.queryWorkflow(ctx, r.Ref(), msg.QueryOptions{})
	if err != nil {
		return nil, err
	}
	// A repeated request gets the first answer, even if the source has since been changed or deleted.
	if earlier := f.view.Repeated(r.RequestID, callerOf(ctx).digest()); earlier != nil && earlier.Err == nil {
		return &msg.ActionReply{Workflow: e.describe(earlier.Workflow)}, nil
	}
	source := f.orArchived(r.Ref())
	if source == nil {
		return nil, notFoundAnywhere(r.Ref())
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

// resubmission builds the event that starts the successor of source. Linking is as costly as parsing, so it takes a slot.
func (e *endpoints) resubmission(ctx context.Context, view *state.View, source *structs.Workflow, r *msg.ResubmitRequest) (event msg.SubmitEvent, err error) {
	release, err := e.parsers.acquire(ctx, smallFileBytes)
	if err != nil {
		return event, err
	}
	defer release()
	f := file{name: "workflow " + source.Name, namespace: source.Namespace, view: view, caller: callerOf(ctx)}
	view, err = archive.Whole(view, source)
	if err != nil {
		return event, err
	}
	workflow, err := successor(source, view.Spec(source.ID), r.Parameters)
	if err != nil {
		return event, err
	}
	f.Bundle = &manifest.Bundle{Workflows: []*spec.Workflow{workflow}}
	f.sourceTemplates = library.Kept(f.view.Reader, view.Spec(source.ID))
	event, err = f.submission()
	if err != nil || !r.Memoized {
		return event, err
	}
	if err := f.checkUnchanged(view.Spec(source.ID)); err != nil {
		return event, err
	}
	event.Copy, err = archive.Copy(view, source, limits.PlanRows)
	if err != nil {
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
