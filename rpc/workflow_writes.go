package rpc

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/weirflow/weir/state/apply"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) submit(ctx context.Context, r *msg.FileRequest) (*msg.ActionReply, error) {
	event, warnings, err := parse(ctx, e, r, readManifest, file.submission)
	if err != nil {
		return nil, err
	}
	if r.DryRun {
		return e.rehearse(ctx, event, warnings)
	}
	verb := "submit"
	if r.Apply {
		verb = "submit and apply"
	}
	return e.create(ctx, verb, r, event, warnings)
}

// rehearse describes the workflow that an event would create.
func (e *endpoints) rehearse(ctx context.Context, event msg.SubmitEvent, warnings []msg.Fault) (*msg.ActionReply, error) {
	m := event.Metadata
	ref := structs.WorkflowRef{Namespace: event.Namespace, Name: cmp.Or(m.Name, m.GeneratedName(strings.ToLower(rand.Text()[:5])))}
	f, err := e.queryWorkflow(ctx, ref, msg.QueryOptions{})
	if err != nil {
		return nil, err
	}
	if f.header != nil && m.Name != "" {
		return nil, msg.NameTaken(ref)
	}
	if err := apply.Conflict(f.view.Reader, &event); err != nil {
		return nil, err
	}
	return &msg.ActionReply{Warnings: warnings, Workflow: &msg.WorkflowDetail{
		Header: &structs.Workflow{Namespace: ref.Namespace, Name: ref.Name},
		Spec:   &structs.Spec{JSON: event.JSON, GenerateName: m.GenerateName, Labels: m.Labels, Annotations: m.Annotations},
	}}, nil
}

// create commits the workflow of a file.
func (e *endpoints) create(ctx context.Context, verb string, r *msg.FileRequest, event msg.SubmitEvent, warnings []msg.Fault) (*msg.ActionReply, error) {
	receipt, err := e.write(ctx, r.RequestID, event, []byte(verb), []byte(r.Namespace), []byte(r.FailFastStrategy), r.Data)
	if err != nil {
		return nil, err
	}
	warnings = append(warnings, notesOn(r.File, receipt.Objects)...)
	return &msg.ActionReply{Workflow: e.describe(receipt.Workflow), Warnings: warnings}, nil
}

func (e *endpoints) shutDown(strategy structs.Shutdown) func(context.Context, *msg.ObjectRequest) (*msg.ActionReply, error) {
	return func(ctx context.Context, r *msg.ObjectRequest) (*msg.ActionReply, error) {
		return e.actOnWorkflow(ctx, string(strategy), r, msg.ShutdownEvent{WorkflowRef: r.Ref(), Strategy: strategy})
	}
}

func (e *endpoints) suspend(ctx context.Context, r *msg.ObjectRequest) (*msg.ActionReply, error) {
	return e.actOnWorkflow(ctx, "suspend", r, msg.SuspendEvent{WorkflowRef: r.Ref()})
}

func (e *endpoints) set(ctx context.Context, r *msg.SetRequest) (*msg.ActionReply, error) {
	if err := checkSetting(&r.Setting); err != nil {
		return nil, err
	}
	event := msg.SetEvent{WorkflowRef: r.Ref(), Setting: r.Setting}
	event.Outputs = lastOfEach(r.Outputs)
	return e.actOnWorkflow(ctx, fmt.Sprintf("set %q", r.Setting), &r.ObjectRequest, event)
}

func (e *endpoints) deleteWorkflow(ctx context.Context, r *msg.ObjectRequest) (*msg.ActionReply, error) {
	receipt, err := e.act(ctx, "delete workflow", r, msg.DeleteEvent{WorkflowRef: r.Ref()})
	if err != nil {
		return nil, err
	}
	return &msg.ActionReply{Workflow: &msg.WorkflowDetail{Header: receipt.Workflow}}, nil
}

func (e *endpoints) actOnWorkflow(ctx context.Context, action string, r *msg.ObjectRequest, event msg.Event) (*msg.ActionReply, error) {
	receipt, err := e.act(ctx, action, r, event)
	if err != nil {
		return nil, err
	}
	return &msg.ActionReply{Workflow: e.describe(receipt.Workflow)}, nil
}

// describe adds the spec to the header that a write left, unless the workflow has been deleted since.
// It unpacks no chunk, so that a retry from the archive is answered at once at any size.
func (e *endpoints) describe(header *structs.Workflow) *msg.WorkflowDetail {
	view := e.Store.View()
	now := view.Workflow(header.ID)
	if now == nil || now.Deleting {
		return &msg.WorkflowDetail{Header: header}
	}
	detail := view.Detail(header, false)
	if *now != *header {
		// Whoever watches from this index on must not miss what has happened since.
		detail.Index = structs.FirstIndex
	}
	return detail
}
