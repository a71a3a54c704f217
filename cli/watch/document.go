package watch

import (
	"context"
	"io"

	"github.com/weirflow/weir/api"
)

// Fetch reads a workflow. It is (*api.Client).Workflow, or the method of a Document.
type Fetch func(*api.Client, context.Context, string, api.WorkflowOptions) (*api.Workflow, api.Meta, error)

// Document is the JSON of the last workflow that it has fetched, unread. A whole workflow is printed from one, since it may not fit in memory.
type Document struct{ *api.WorkflowReader }

// Fetch opens a workflow, and returns only its metadata.
func (d *Document) Fetch(client *api.Client, ctx context.Context, name string, options api.WorkflowOptions) (_ *api.Workflow, meta api.Meta, err error) {
	d.Close()
	d.WorkflowReader, meta, err = client.OpenWorkflow(ctx, name, options)
	if err != nil {
		return nil, meta, err
	}
	return &api.Workflow{Metadata: d.Metadata}, meta, nil
}

func (d *Document) Close() {
	if d.WorkflowReader != nil {
		d.WorkflowReader.Close()
	}
}

// Whole calls use with the JSON of the whole workflow.
func (f *Follower) Whole(ctx context.Context, use func(io.Reader) error) error {
	var document Document
	defer document.Close()
	if _, _, err := f.ReadWith(ctx, document.Fetch, api.WorkflowOptions{}); err != nil {
		return err
	}
	return use(document)
}
