package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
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
Nothing is stored if any file has a fault. An object without a namespace goes where the workflow goes.
The workflows run the files' templates, also where the stored ones differ. A stored ConfigMap or Secret with other values
than the file's is refused, unless only a semaphore's limit differs; --apply updates the stored objects instead.
Without -o, each workflow's link in the web UI goes to standard error.`,
		Example: "  weir submit examples/hello.yaml -p name=Ada --watch\n  weir submit --from workflowtemplate/build -p branch=main",
		Args:    arguments(0, unlimited),
	}
	changes, l := addOverrides(cmd), a.launcher(cmd, "submitted")
	from := cmd.Flags().String("from", "", "start a workflow from the workflowtemplate, clusterworkflowtemplate or cronworkflow `KIND/NAME`")
	scheduled := cmd.Flags().String("scheduled-time", "", "with --from cronworkflow/NAME, the `TIME` of workflow.scheduledTime, as in 2026-01-31T03:00:00Z (default now)")
	update := cmd.Flags().Bool("apply", false, "also update the files' stored objects; this needs the rights that apply does")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		ctx := cmd.Context()
		if (*from == "") == (len(paths) == 0) {
			return usagef("an argument is missing or too many: give files, or else --from")
		}
		if *update && *from != "" {
			return usagef("--apply stores the objects of files, and --from has none")
		}
		sources, err := a.workflowFrom(ctx, *from, *scheduled)
		if err != nil {
			return err
		}
		bundle, err := a.loadWorkflows(paths, changes, sources...)
		if err != nil {
			return err
		}
		// One workflow takes all the objects along, so that one commit decides on them and on it.
		objects, options := otherObjects(bundle), api.SubmitOptions{Apply: *update}
		if len(bundle.Workflows) > 1 && len(objects) > 0 {
			if err := a.checkAndStore(ctx, bundle, *update); err != nil {
				return err
			}
			objects, options = templatesOf(bundle), api.SubmitOptions{}
		}
		return launch(l, cmd, bundle.Workflows, func(source *spec.Workflow) (*api.Workflow, error) {
			return a.submitWith(ctx, bundle, source, objects, options)
		})
	}
	return a.remote(cmd)
}

// byNamespace groups the bundle's workflows.
func (a *app) byNamespace(bundle *manifest.Bundle) map[string][]any {
	groups := map[string][]any{}
	for _, w := range bundle.Workflows {
		namespace := cmp.Or(w.Metadata.Namespace, a.client.Namespace())
		groups[namespace] = append(groups[namespace], w)
	}
	return groups
}

// checkAndStore stores the objects that several workflows share, once it is known that they would refuse none of them.
func (a *app) checkAndStore(ctx context.Context, bundle *manifest.Bundle, update bool) error {
	groups := a.byNamespace(bundle)
	for _, namespace := range slices.Sorted(maps.Keys(groups)) {
		file, err := documents(append(otherObjects(bundle), groups[namespace]...)...)
		if err != nil {
			return err
		}
		if _, err := a.client.InNamespace(namespace).Lint(ctx, file, api.LintOptions{Submit: true, Apply: update}); err != nil {
			return withoutPlaces(err, "the workflows of namespace "+namespace)
		}
	}
	return a.storeBeside(ctx, bundle, api.ApplyOptions{CreateOnly: !update})
}

// prepare creates the bundle's other objects where they are absent.
func (a *app) prepare(ctx context.Context, bundle *manifest.Bundle) error {
	return a.storeBeside(ctx, bundle, api.ApplyOptions{CreateOnly: true})
}

// storeBeside applies the bundle's other objects. One without a namespace goes wherever a workflow goes.
func (a *app) storeBeside(ctx context.Context, bundle *manifest.Bundle, options api.ApplyOptions) error {
	for _, namespace := range slices.Sorted(maps.Keys(a.byNamespace(bundle))) {
		changes, err := a.store(ctx, a.client.InNamespace(namespace), bundle, options)
		if err != nil {
			return err
		}
		for _, c := range changes {
			// Each submission tells of the templates.
			if c.Change == api.ChangeDiffers && c.Kind != spec.KindWorkflowTemplate && c.Kind != spec.KindClusterWorkflowTemplate {
				a.warnAnew(bundle, []api.Fault{{Message: fmt.Sprintf("the stored %s %q differs from the file's, and was left alone; --apply updates it", c.Kind, c.Name)}})
			}
		}
	}
	return nil
}

// submit starts one of the bundle's workflows, on an agent that stores the bundle's other objects as they are.
func (a *app) submit(ctx context.Context, bundle *manifest.Bundle, source *spec.Workflow) (*api.Workflow, error) {
	return a.submitWith(ctx, bundle, source, nil, api.SubmitOptions{})
}

// submitWith starts one of the bundle's workflows, from a file that has the objects too.
func (a *app) submitWith(ctx context.Context, bundle *manifest.Bundle, source *spec.Workflow, objects []any, options api.SubmitOptions) (*api.Workflow, error) {
	file, err := documents(append(slices.Clip(objects), source)...)
	if err != nil {
		return nil, err
	}
	w, err := a.client.Submit(ctx, file, options)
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
