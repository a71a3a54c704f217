package rpc

import (
	"context"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/nomad"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) submitJob(ctx context.Context, r *msg.FileRequest) (*msg.ActionReply, error) {
	event, warnings, err := parse(ctx, e, r, readJob, file.submission)
	if err != nil {
		return nil, err
	}
	// A job is run again and again under one name.
	event.Replace = true
	return e.create(ctx, "submit job", r, event, warnings)
}

func readJob(r *msg.FileRequest, _ manifest.Options) *manifest.Bundle {
	workflow, faults := nomad.Load(r.File, r.Data)
	if workflow == nil {
		return &manifest.Bundle{Faults: faults}
	}
	workflow.Spec.FailFastStrategy = spec.FailFastStrategy(r.FailFastStrategy)
	return &manifest.Bundle{Workflows: []*spec.Workflow{workflow}, Faults: faults}
}
