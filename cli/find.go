package cli

import (
	"context"
	"fmt"
	"regexp"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/watch"
)

// find reads the header of a workflow outside the archive. Callers go on with the name in that, since @latest may come to mean another workflow.
func (a *app) find(ctx context.Context, name string) (*api.Workflow, error) {
	w, _, err := a.Client.Workflow(ctx, name, watch.HeaderOnly)
	return w, err
}

// findAnywhere is find for a command that only reads, and so takes an archived workflow too.
func (a *app) findAnywhere(ctx context.Context, name string) (*api.Workflow, error) {
	return a.read(ctx, (*api.Client).Workflow, name, watch.HeaderOnly)
}

// read reads the workflow with a name or a UID. It looks outside the archive first, unless the options ask for the archive alone.
func (a *app) read(ctx context.Context, fetch watch.Fetch, name string, options api.WorkflowOptions) (*api.Workflow, error) {
	w, _, notFound := fetch(a.Client, ctx, name, options)
	if options.Archived || api.CodeOf(notFound) != api.CodeNotFound {
		return w, notFound
	}
	if listed := a.listedWithUID(ctx, name); listed != nil {
		known := &api.Workflow{Metadata: api.Metadata{Namespace: listed.Namespace, Name: listed.Name, UID: listed.UID}}
		w, _, err := watch.NewFollower(a.Env, known).ReadWith(ctx, fetch, options)
		return w, err
	}
	options.Archived = true
	w, _, err := fetch(a.Client, ctx, name, options)
	if api.CodeOf(err) == api.CodeNotFound {
		return nil, notFound // The first refusal tells of an eviction too.
	}
	return w, err
}

var uidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// listedWithUID returns the workflow outside the archive whose UID is key, or nil. There, only a list takes a UID.
// It ignores a failure, since the caller's next request meets and reports that too.
func (a *app) listedWithUID(ctx context.Context, key string) *api.WorkflowSummary {
	if !uidPattern.MatchString(key) {
		return nil
	}
	listed, _, _ := a.Client.Workflows(ctx, api.WorkflowListOptions{UID: key})
	if len(listed) == 0 || listed[0].UID != key {
		return nil
	}
	return &listed[0]
}

// rerunKey returns what a rerun's request must call a workflow. A UID thus still works once a retry has taken its workflow out of the archive.
func (a *app) rerunKey(ctx context.Context, key string, onlyArchived bool) string {
	if listed := a.listedWithUID(ctx, key); listed != nil && !onlyArchived {
		return listed.Name
	}
	return key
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

// pointToArchive replaces an action's "not found", if its workflow is in the archive, by the command that would serve there.
func (a *app) pointToArchive(ctx context.Context, verb, name string, failure error) error {
	w := a.findArchived(ctx, name, failure)
	if w == nil {
		return failure
	}
	m := w.Metadata
	advice := fmt.Sprintf("so there is nothing to %s; `%s` shows it", verb, a.watcher.CommandLine(m.Namespace, "get", name))
	if verb == "delete" {
		// The UID stays with this workflow, while the name would mean an older one the next time.
		advice = fmt.Sprintf("so it was not deleted; `%s` removes it for good", a.watcher.CommandLine(m.Namespace, "archive delete", m.UID))
	}
	return fmt.Errorf("workflow %s ended as %s and is in the archive, %s", m.Name, w.Status.Phase, advice)
}
