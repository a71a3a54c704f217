package files

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
)

// OtherObjects lists a bundle's objects other than workflows.
func OtherObjects(bundle *manifest.Bundle) []any {
	return slices.Concat(lists.Map(bundle.ConfigMaps, AsDocument), lists.Map(bundle.Secrets, AsDocument), lists.Map(bundle.PersistentVolumeClaims, AsDocument),
		lists.Map(bundle.WorkflowTemplates, AsDocument), lists.Map(bundle.ClusterWorkflowTemplates, AsDocument), lists.Map(bundle.CronWorkflows, AsDocument))
}

// Store applies a bundle's objects other than workflows, in one request.
func Store(ctx context.Context, env *command.Env, client *api.Client, bundle *manifest.Bundle, options api.ApplyOptions) ([]api.ObjectChange, error) {
	objects := OtherObjects(bundle)
	if len(objects) == 0 {
		return nil, nil
	}
	file, err := command.Documents(objects...)
	if err != nil {
		return nil, err
	}
	result, err := client.Apply(ctx, file, options)
	if err != nil {
		return nil, err
	}
	printNewWarnings(env, bundle, result.Warnings)
	return result.Objects, nil
}

// AsDocument lets objects of several kinds go into one list.
func AsDocument[T any](object T) any { return object }

// printNewWarnings prints each of an agent's warnings once. It skips those that loading the bundle gave too, since those had the user's own lines.
func printNewWarnings(env *command.Env, bundle *manifest.Bundle, warnings []api.Fault) {
	for _, w := range warnings {
		if !slices.ContainsFunc(bundle.Faults, func(f manifest.Fault) bool { return strings.HasSuffix(w.Message, f.Message) }) {
			env.Warnf("%s", w.Message)
			bundle.Faults = append(bundle.Faults, manifest.Fault{Message: w.Message, Warning: true})
		}
	}
}

// NamespaceOf returns the namespace in which a workflow will run.
func NamespaceOf(env *command.Env, w *spec.Workflow) string {
	return cmp.Or(w.Metadata.Namespace, env.Client.Namespace())
}

// Namespaces lists the namespaces of the bundle's workflows. An object that names none is stored in each of them.
func Namespaces(env *command.Env, bundle *manifest.Bundle) []string {
	return slices.Compact(slices.Sorted(slices.Values(lists.Map(bundle.Workflows, func(w *spec.Workflow) string { return NamespaceOf(env, w) }))))
}

// Submit starts one of the bundle's workflows, and sends objects along with it.
func Submit(ctx context.Context, env *command.Env, bundle *manifest.Bundle, source *spec.Workflow, objects []any, options api.SubmitOptions) (*api.Workflow, error) {
	file, err := command.Documents(append(slices.Clip(objects), source)...)
	if err != nil {
		return nil, err
	}
	w, err := env.Client.Submit(ctx, file, options)
	if err != nil {
		return nil, WithoutPositions(err, "workflow "+cmp.Or(source.Metadata.Name, source.Metadata.GenerateName+"…"))
	}
	printNewWarnings(env, bundle, w.Warnings)
	w.Warnings = nil
	return w, nil
}

// WithoutPositions puts subject in place of the positions of an agent's faults, which are in a request that the user never saw.
func WithoutPositions(err error, subject string) error {
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok || len(refusal.Faults) == 0 {
		return err
	}
	reworded := *refusal
	reworded.Message = strings.Join(lists.Map(refusal.Faults, func(f api.Fault) string { return subject + ": " + f.Message }), "\n")
	return &reworded
}
