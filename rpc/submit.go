package rpc

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/nomad"
	"github.com/weirflow/weir/state/apply"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) serveFiles() {
	serve(e, transport.WorkflowSubmit, anySubmitter, e.submit)
	serve(e, transport.WorkflowSubmitJob, anySubmitter, e.submitJob)
	serve(e, transport.ObjectApply, anySubmitter, e.apply)
	serve(e, transport.FileLint, anyReader, e.lint)
}

func (e *endpoints) submit(ctx context.Context, r *msg.FileRequest) (*msg.ActionReply, error) {
	event, warnings, err := parse(ctx, e, r, readManifest, file.submission)
	if err != nil {
		return nil, err
	}
	if r.DryRun {
		return e.dryRun(ctx, event, warnings)
	}
	return e.create(ctx, r, event, warnings)
}

// dryRun describes the workflow that an event would create, and stores nothing.
func (e *endpoints) dryRun(ctx context.Context, event msg.SubmitEvent, warnings []msg.Fault) (*msg.ActionReply, error) {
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

// create commits the event of a submitted file.
func (e *endpoints) create(ctx context.Context, r *msg.FileRequest, event msg.SubmitEvent, warnings []msg.Fault) (*msg.ActionReply, error) {
	receipt, err := e.write(ctx, r.RequestID, event)
	if err != nil {
		return nil, err
	}
	warnings = append(warnings, leftAloneWarnings(r.File, receipt.Objects)...)
	return &msg.ActionReply{Workflow: e.describe(receipt.Workflow), Warnings: warnings}, nil
}

func (e *endpoints) submitJob(ctx context.Context, r *msg.FileRequest) (*msg.ActionReply, error) {
	event, warnings, err := parse(ctx, e, r, readJob, file.submission)
	if err != nil {
		return nil, err
	}
	// Nomad reuses a job's name for every run.
	event.Replace = true
	return e.create(ctx, r, event, warnings)
}

// readJob converts a Nomad jobspec to a workflow.
func readJob(r *msg.FileRequest, _ manifest.Options) *manifest.Bundle {
	workflow, faults := nomad.Load(r.File, r.Data)
	if workflow == nil {
		return &manifest.Bundle{Faults: faults}
	}
	workflow.Spec.FailFastStrategy = spec.FailFastStrategy(r.FailFastStrategy)
	return &manifest.Bundle{Workflows: []*spec.Workflow{workflow}, Faults: faults}
}

func (e *endpoints) apply(ctx context.Context, r *msg.ApplyRequest) (*msg.ApplyReply, error) {
	event, warnings, err := parse(ctx, e, &r.FileRequest, readObjects, file.applyEvent)
	if err != nil {
		return nil, err
	}
	event.Replaces, event.CreateOnly = r.Replaces, r.CreateOnly
	if err := callerOf(ctx).mayApply(event); err != nil {
		return nil, err
	}
	receipt, err := e.write(ctx, r.RequestID, event)
	return &msg.ApplyReply{Objects: receipt.Objects, Warnings: append(warnings, leftAloneWarnings(r.File, receipt.Objects)...)}, err
}

// lint checks a file against the stored templates of the request's namespace, and stores nothing.
func (e *endpoints) lint(ctx context.Context, r *msg.LintRequest) (*msg.LintReply, error) {
	if _, err := e.Leader.Confirm(ctx); err != nil {
		return nil, err
	}
	check := file.lint
	if r.Submit {
		check = file.lintSubmissions
	}
	_, warnings, err := parse(ctx, e, &r.FileRequest, readManifest, check)
	return &msg.LintReply{Warnings: warnings}, err
}

// lintSubmissions refuses what submitting each workflow would, rights included, so that a caller learns of it before starting any.
// It returns an empty event only because parse asks for one.
func (f file) lintSubmissions() (none msg.ApplyEvent, _ error) {
	if len(f.Workflows) == 0 {
		return none, f.refuse("the file has no Workflow to submit")
	}
	events, err := f.submissions()
	if err != nil {
		return none, err
	}
	// All the events share their objects and their Uses, so checking one is enough.
	if err := apply.Conflict(f.view.Reader, &events[0]); err != nil {
		return none, err
	}
	return none, nil
}

// lint validates the file with the stored templates that the caller may read.
func (f file) lint() (msg.ApplyEvent, error) {
	templates := library.Library{State: f.view.Reader, Namespace: f.namespace}
	// ClusterWorkflowTemplates belong to no namespace, and any token may read them.
	if !f.caller.reads(f.namespace) {
		if len(f.Workflows)+len(f.WorkflowTemplates)+len(f.CronWorkflows) > 0 {
			return msg.ApplyEvent{}, f.caller.needs(structs.RightRead, f.namespace)
		}
		templates.Namespace = ""
	}
	f.Faults = readManifest(f.request, f.options(templates)).Faults
	objects, err := f.objects(f.namespace)
	return objects, cmp.Or(refusalOf(f.Bundle), err)
}
