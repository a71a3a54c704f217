package cli

import (
	"context"
	"fmt"

	"github.com/weirflow/weir/api"
)

// find reads a workflow's header. From then on its own name stands in for @latest, which may move.
func (a *app) find(ctx context.Context, name string) (*api.Workflow, error) {
	w, _, err := a.client.Workflow(ctx, name, headerOnly)
	return w, err
}

// findAnywhere is find for a command that wants an outcome, which a workflow may have taken to the archive a moment ago.
func (a *app) findAnywhere(ctx context.Context, name string) (*api.Workflow, error) {
	w, err := a.find(ctx, name)
	if archived := a.findArchived(ctx, name, err); archived != nil {
		return archived, nil
	}
	return w, err
}

// findArchived returns the header of the archived workflow that a failed look-up of name may have meant, or nil.
func (a *app) findArchived(ctx context.Context, name string, failure error) *api.Workflow {
	if api.CodeOf(failure) != api.CodeNotFound {
		return nil
	}
	options := headerOnly
	options.Archived = true
	w, _, err := a.client.Workflow(ctx, name, options)
	if err != nil {
		return nil
	}
	return w
}

// pointToArchive improves on "not found" for a workflow that is only in the archive.
func (a *app) pointToArchive(ctx context.Context, name string, failure error) error {
	w := a.findArchived(ctx, name, failure)
	if w == nil {
		return failure
	}
	return fmt.Errorf("workflow %s ended as %s and is in the archive; `%s` shows it",
		w.Metadata.Name, w.Status.Phase, a.commandLine(w.Metadata.Namespace, "archive get", w.Metadata.Name))
}
