package rpc

import (
	"cmp"
	"context"

	"github.com/weirflow/weir/state/apply"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// lint resolves references in the request's namespace.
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

// lintSubmissions lets a caller with several workflows learn of a refusal before it has started the first. It takes a submission's rights.
func (f file) lintSubmissions() (none msg.ApplyEvent, _ error) {
	if len(f.Workflows) == 0 {
		return none, f.refuse("the file has no Workflow to submit")
	}
	events, err := f.submissions()
	if err != nil {
		return none, err
	}
	// They have their objects and their Uses in common.
	if err := apply.Conflict(f.view.Reader, &events[0]); err != nil {
		return none, err
	}
	return none, nil
}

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
