package cli

import (
	"context"
	"fmt"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/watch"
)

// find reads a workflow's header. Callers go on with the name in that, since @latest may come to mean another workflow.
func (a *app) find(ctx context.Context, name string) (*api.Workflow, error) {
	w, _, err := a.Client.Workflow(ctx, name, watch.HeaderOnly)
	return w, err
}

// findAnywhere is find that also looks in the archive, where a workflow may have moved as soon as it ended.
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
	options := watch.HeaderOnly
	options.Archived = true
	w, _, err := a.Client.Workflow(ctx, name, options)
	if err != nil {
		return nil
	}
	return w
}

// pointToArchive replaces "not found" by a hint, if the workflow is in the archive.
func (a *app) pointToArchive(ctx context.Context, name string, failure error) error {
	w := a.findArchived(ctx, name, failure)
	if w == nil {
		return failure
	}
	return fmt.Errorf("workflow %s ended as %s and is in the archive; `%s` shows it",
		w.Metadata.Name, w.Status.Phase, a.watcher.CommandLine(w.Metadata.Namespace, "archive get", w.Metadata.Name))
}
