package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/files"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/program"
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
		Args:    command.Arguments(0, command.Unlimited),
	}
	overrides := files.AddOverrides(cmd)
	l := a.launcher(cmd, "submitted")
	from := cmd.Flags().String("from", "", "start a workflow from the workflowtemplate, clusterworkflowtemplate or cronworkflow `KIND/NAME`")
	scheduled := cmd.Flags().String("scheduled-time", "", "with --from cronworkflow/NAME, the `TIME` of workflow.scheduledTime, as in 2026-01-31T03:00:00Z (default now)")
	update := cmd.Flags().Bool("apply", false, "also update the files' stored objects; this needs the rights that apply does")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		ctx := cmd.Context()
		if (*from == "") == (len(paths) == 0) {
			return command.Usagef("an argument is missing or too many: give files, or else --from")
		}
		if *update && *from != "" {
			return command.Usagef("--apply stores the objects of files, and --from has none")
		}
		sources, err := files.WorkflowFrom(*from, *scheduled, func(kind api.Kind, name string) (json.RawMessage, error) {
			object, _, err := a.Client.Object(ctx, kind, name, api.Query{})
			if err != nil {
				return nil, err
			}
			return object.Spec, nil
		})
		if err != nil {
			return err
		}
		bundle, err := files.LoadWorkflows(a.Env, paths, overrides, sources...)
		if err != nil {
			return err
		}
		// A single workflow is sent with all the objects, so that one commit stores or refuses them all.
		if objects := files.OtherObjects(bundle); len(bundle.Workflows) == 1 || len(objects) == 0 {
			return launch(l, cmd, bundle.Workflows, func(source *spec.Workflow) (*api.Workflow, error) {
				return files.Submit(ctx, a.Env, bundle, source, objects, api.SubmitOptions{Apply: *update})
			})
		}
		templates, err := a.checkAndStore(ctx, bundle, *update)
		if err != nil {
			return err
		}
		return launch(l, cmd, bundle.Workflows, func(source *spec.Workflow) (*api.Workflow, error) {
			return files.Submit(ctx, a.Env, bundle, source, templates[files.NamespaceOf(a.Env, source)].neededBy(source), api.SubmitOptions{})
		})
	}
	return a.remote(cmd)
}

// checkAndStore stores the objects that several workflows share, after the agent has said that it would take every workflow.
// It returns the templates of each namespace.
func (a *app) checkAndStore(ctx context.Context, bundle *manifest.Bundle, update bool) (map[string]*fileTemplates, error) {
	for _, namespace := range files.Namespaces(a.Env, bundle) {
		workflows := slices.DeleteFunc(slices.Clone(bundle.Workflows), func(w *spec.Workflow) bool { return files.NamespaceOf(a.Env, w) != namespace })
		file, err := command.Documents(append(files.OtherObjects(bundle), lists.Map(workflows, files.AsDocument)...)...)
		if err != nil {
			return nil, err
		}
		if _, err := a.Client.InNamespace(namespace).Lint(ctx, file, api.LintOptions{Submit: true, Apply: update}); err != nil {
			return nil, files.WithoutPositions(err, "the workflows of namespace "+namespace)
		}
	}
	templates := map[string]*fileTemplates{}
	for _, namespace := range files.Namespaces(a.Env, bundle) {
		changes, err := files.Store(ctx, a.Env, a.Client.InNamespace(namespace), bundle, api.ApplyOptions{CreateOnly: !update})
		if err != nil {
			return nil, err
		}
		templates[namespace] = newFileTemplates(bundle, namespace, changes)
	}
	return templates, nil
}

// fileTemplates are the files' templates as the workflows of one namespace see them. It is a spec.Library.
// Each of several workflows is sent with only those that it needs, or the work would grow with the square of the files.
type fileTemplates struct {
	byRef map[spec.WorkflowTemplateRef]*spec.Workflow
	// differing are those whose stored version is another. They go with every workflow, since the defaults or a stored template may lead to them.
	differing []spec.WorkflowTemplateRef
	// reached collects the templates that linking asks for.
	reached []spec.WorkflowTemplateRef
}

// newFileTemplates takes the agent's answer to storing the bundle in the namespace.
func newFileTemplates(bundle *manifest.Bundle, namespace string, changes []api.ObjectChange) *fileTemplates {
	f := &fileTemplates{byRef: map[spec.WorkflowTemplateRef]*spec.Workflow{}}
	for _, t := range bundle.WorkflowTemplates {
		if cmp.Or(t.Metadata.Namespace, namespace) == namespace {
			f.byRef[spec.WorkflowTemplateRef{Name: t.Metadata.Name}] = (*spec.Workflow)(t)
		}
	}
	for _, t := range bundle.ClusterWorkflowTemplates {
		f.byRef[spec.WorkflowTemplateRef{Name: t.Metadata.Name, ClusterScope: true}] = (*spec.Workflow)(t)
	}
	for _, c := range changes {
		cluster := c.Kind == spec.KindClusterWorkflowTemplate
		if c.Change == api.ChangeDiffers && (cluster || c.Kind == spec.KindWorkflowTemplate && c.Namespace == namespace) {
			f.differing = append(f.differing, spec.WorkflowTemplateRef{Name: c.Name, ClusterScope: cluster})
		}
	}
	return f
}

// neededBy returns the documents to send with a workflow. Those that it refers to go along even if they
// are stored as they are, so that somebody else's apply in the meantime does not change what runs.
func (f *fileTemplates) neededBy(w *spec.Workflow) (needed []any) {
	f.reached = slices.Clone(f.differing)
	if _, _, err := program.Link(&w.Spec, nil, f); err != nil {
		f.reached = slices.Collect(maps.Keys(f.byRef)) // It refers to a stored template, which may lead to any.
	}
	seen := map[spec.WorkflowTemplateRef]bool{}
	for _, ref := range f.reached {
		if !seen[ref] {
			seen[ref] = true
			needed = append(needed, f.byRef[ref])
		}
	}
	return needed
}

// Template implements spec.Library, and notes that the template was reached.
func (f *fileTemplates) Template(cluster bool, name string) (*spec.WorkflowSpec, error) {
	ref := spec.WorkflowTemplateRef{Name: name, ClusterScope: cluster}
	t := f.byRef[ref]
	if t == nil {
		return nil, nil
	}
	f.reached = append(f.reached, ref)
	return &t.Spec, nil
}

func (f *fileTemplates) Names(cluster bool) (names []string) {
	for ref := range f.byRef {
		if ref.ClusterScope == cluster {
			names = append(names, ref.Name)
		}
	}
	return names
}
