package rpc

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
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
	serve(e, transport.WorkflowSuspend, submitters, e.suspend)
	serve(e, transport.WorkflowResume, submitters, e.resume)
	serve(e, transport.WorkflowUnsuspend, submitters, e.unsuspend)
	serve(e, transport.WorkflowSet, submitters, e.set)
	serve(e, transport.WorkflowRetry, submitters, e.retry)
	serve(e, transport.WorkflowResubmit, submitters, e.resubmit)
}

// shutDown returns the handler that stops or terminates a workflow.
func (e *endpoints) shutDown(strategy structs.Shutdown) handler[msg.ObjectRequest, msg.ActionReply] {
	return func(ctx context.Context, r *msg.ObjectRequest) (*msg.ActionReply, error) {
		return e.actOnWorkflow(ctx, r, msg.ShutdownEvent{WorkflowRef: r.Ref(), Strategy: strategy})
	}
}

func (e *endpoints) suspend(ctx context.Context, r *msg.ObjectRequest) (*msg.ActionReply, error) {
	return e.actOnWorkflow(ctx, r, msg.SuspendEvent{WorkflowRef: r.Ref()})
}

func (e *endpoints) resume(ctx context.Context, r *msg.ObjectRequest) (*msg.ActionReply, error) {
	return e.warnOfWaits(e.actOnWorkflow(ctx, r, msg.ResumeEvent{WorkflowRef: r.Ref()}))
}

func (e *endpoints) unsuspend(ctx context.Context, r *msg.ObjectRequest) (*msg.ActionReply, error) {
	return e.warnOfWaits(e.actOnWorkflow(ctx, r, msg.UnsuspendEvent{WorkflowRef: r.Ref()}))
}

// warnOfWaits adds to an action's reply a warning for each suspend step that it has left waiting.
func (e *endpoints) warnOfWaits(reply *msg.ActionReply, err error) (*msg.ActionReply, error) {
	if err != nil {
		return nil, err
	}
	for _, text := range why.StillSuspended(e.Store.View().Reader, reply.Workflow.Header) {
		reply.Warnings = append(reply.Warnings, msg.Fault{Message: text})
	}
	return reply, nil
}

// set changes the waiting suspend steps that a selector matches.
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
	return &msg.ActionReply{Workflow: &msg.WorkflowDetail{Header: receipt.Workflow}}, e.pointToArchive(r.Ref(), err)
}

// actOnWorkflow commits an event about a workflow, and answers with the workflow as the write left it.
func (e *endpoints) actOnWorkflow(ctx context.Context, r *msg.ObjectRequest, event msg.Event) (*msg.ActionReply, error) {
	receipt, err := e.writeNamed(ctx, r, event)
	if err != nil {
		return nil, e.pointToArchive(r.Ref(), err)
	}
	return &msg.ActionReply{Workflow: e.describe(receipt.Workflow)}, nil
}

// pointToArchive adds to an action's "not found" that the workflow is in the archive, or was evicted from there. It leaves any other error as it is.
func (e *endpoints) pointToArchive(ref structs.WorkflowRef, err error) error {
	if msg.CodeOf(err) != msg.CodeNotFound || ref.Archived {
		return err
	}
	view := e.Store.View()
	if view.WorkflowByName(ref) != nil {
		return err // It is something else that was not found.
	}
	ref.Archived = true
	archived := view.WorkflowByName(ref)
	if archived == nil {
		if evicted := view.Evicted(ref); evicted != nil {
			return evicted
		}
		return err
	}
	return msg.Errorf(msg.CodeNotFound, "%v; it ended as %s and is in the archive, with the UID %s", err, archived.Phase, archived.UID)
}

// describe adds the spec to the header that a write left, unless the workflow has been deleted since. It does not
// unpack an archived workflow, so that a retry from the archive is answered at once at any size.
func (e *endpoints) describe(header *structs.Workflow) *msg.WorkflowDetail {
	view := e.Store.View()
	current := view.Workflow(header.ID)
	if current == nil || current.Deleting {
		return &msg.WorkflowDetail{Header: header}
	}
	var detail *msg.WorkflowDetail
	if f := (workflowView{view: view, header: header}); f.outputsExceed(limits.PageBytes.Max) {
		detail = f.withoutOutputs()
	} else {
		detail = view.Detail(header, false)
	}
	if *current != *header {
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
