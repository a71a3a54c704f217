package rpc

import (
	"cmp"
	"context"

	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs"
)

// lint resolves references in the request's namespace.
func (e *endpoints) lint(ctx context.Context, r *structs.LintRequest) (*structs.LintReply, error) {
	if _, err := e.Leader.Confirm(ctx); err != nil {
		return nil, err
	}
	_, warnings, err := parse(ctx, e, &r.FileRequest, readManifest, file.lint)
	return &structs.LintReply{Warnings: warnings}, err
}

func (f file) lint() (structs.ApplyEvent, error) {
	templates := library.Library{State: f.view.Reader, Namespace: f.namespace, Defaults: f.defaults}
	// ClusterWorkflowTemplates belong to no namespace, and any token may read them.
	if !f.caller.reads(f.namespace) {
		if len(f.Workflows)+len(f.WorkflowTemplates)+len(f.CronWorkflows) > 0 {
			return structs.ApplyEvent{}, f.caller.needs(structs.RightRead, f.namespace)
		}
		templates.Namespace = ""
	}
	f.Faults = readManifest(f.request, manifest.Options{Library: templates, Defaults: f.defaults}).Faults
	objects, err := f.objects(f.namespace)
	return objects, cmp.Or(refusalOf(f.Bundle), err)
}
