package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
)

func (a *app) submitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "submit FILE... | --from KIND/NAME",
		Short: "Start the workflows of files",
		Long: `Validate the files, create their other objects where absent, and start their workflows.
Nothing is stored if any file has a fault. An object without a namespace goes where the workflow goes;
one that exists and differs is left alone, with a warning. Without -o, each workflow's link in the web UI goes to standard error.`,
		Example: "  weir submit examples/hello.yaml -p name=Ada --watch\n  weir submit --from workflowtemplate/build -p branch=main",
		Args:    arguments(0, unlimited),
	}
	changes, l := addOverrides(cmd), a.launcher(cmd, "submitted")
	from := cmd.Flags().String("from", "", "start a workflow from the workflowtemplate, clusterworkflowtemplate or cronworkflow `KIND/NAME`")
	scheduled := cmd.Flags().String("scheduled-time", "", "with --from cronworkflow/NAME, the `TIME` of workflow.scheduledTime, as in 2026-01-31T03:00:00Z (default now)")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		ctx := cmd.Context()
		if (*from == "") == (len(paths) == 0) {
			return usagef("an argument is missing or too many: give files, or else --from")
		}
		sources, err := a.workflowFrom(ctx, *from, *scheduled)
		if err != nil {
			return err
		}
		bundle, err := a.loadWorkflows(paths, changes, sources...)
		if err != nil {
			return err
		}
		if err := a.prepare(ctx, bundle); err != nil {
			return err
		}
		return launch(l, cmd, bundle.Workflows, func(source *spec.Workflow) (*api.Workflow, error) { return a.submit(ctx, bundle, source) })
	}
	return a.remote(cmd)
}

// prepare creates the bundle's other objects where they are absent. One without a namespace goes wherever a workflow goes.
func (a *app) prepare(ctx context.Context, bundle *manifest.Bundle) error {
	prepared, warned := map[string]bool{}, map[api.ObjectChange]bool{}
	for _, w := range bundle.Workflows {
		namespace := cmp.Or(w.Metadata.Namespace, a.client.Namespace())
		if prepared[namespace] {
			continue
		}
		prepared[namespace] = true
		changes, err := store(ctx, a.client.InNamespace(namespace), bundle, api.ApplyOptions{CreateOnly: true})
		if err != nil {
			return err
		}
		for _, c := range changes {
			if c.Change == api.ChangeDiffers && !warned[c] {
				warned[c] = true
				a.warnf("%s %s exists and differs from the file's. It was left alone; `weir apply` updates it", c.Kind, path.Join(c.Namespace, c.Name))
			}
		}
	}
	return nil
}

// submit starts one of the bundle's workflows.
func (a *app) submit(ctx context.Context, bundle *manifest.Bundle, source *spec.Workflow) (*api.Workflow, error) {
	file, err := documents(source)
	if err != nil {
		return nil, err
	}
	w, err := a.client.Submit(ctx, file, api.SubmitOptions{})
	if err != nil {
		return nil, withoutPlaces(err, "workflow "+cmp.Or(source.Metadata.Name, source.Metadata.GenerateName+"…"))
	}
	a.warnAnew(bundle, w.Warnings)
	w.Warnings = nil
	return w, nil
}

// withoutPlaces words an agent's faults by their subject, since their lines are those of the request, which the user never saw.
func withoutPlaces(err error, subject string) error {
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok || len(refusal.Faults) == 0 {
		return err
	}
	reworded := *refusal
	reworded.Message = strings.Join(mapped(refusal.Faults, func(f api.Fault) string { return subject + ": " + f.Message }), "\n")
	return &reworded
}

// did says what was done to a workflow, with its namespace if later commands would have to name it.
func (a *app) did(w *api.Workflow, what string) string {
	line := fmt.Sprintf("workflow %s %s", w.Metadata.Name, what)
	if w.Metadata.Namespace != a.client.Namespace() {
		line += " in namespace " + w.Metadata.Namespace
	}
	return line
}
