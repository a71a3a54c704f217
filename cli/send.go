package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
)

// otherObjects lists a bundle's objects other than workflows.
func otherObjects(bundle *manifest.Bundle) []any {
	return slices.Concat(mapped(bundle.ConfigMaps, asDocument), mapped(bundle.Secrets, asDocument), mapped(bundle.PersistentVolumeClaims, asDocument),
		mapped(bundle.WorkflowTemplates, asDocument), mapped(bundle.ClusterWorkflowTemplates, asDocument), mapped(bundle.CronWorkflows, asDocument))
}

// store applies a bundle's objects other than workflows, in one request.
func (a *app) store(ctx context.Context, client *api.Client, bundle *manifest.Bundle, options api.ApplyOptions) ([]api.ObjectChange, error) {
	objects := otherObjects(bundle)
	if len(objects) == 0 {
		return nil, nil
	}
	file, err := documents(objects...)
	if err != nil {
		return nil, err
	}
	result, err := client.Apply(ctx, file, options)
	if err != nil {
		return nil, err
	}
	a.warnAnew(bundle, result.Warnings)
	return result.Objects, nil
}

func asDocument[T any](object T) any { return object }

// warnAnew prints those of an agent's warnings that loading the bundle did not already give, with better places, and each only once.
func (a *app) warnAnew(bundle *manifest.Bundle, warnings []api.Fault) {
	for _, w := range warnings {
		if !slices.ContainsFunc(bundle.Faults, func(f manifest.Fault) bool { return strings.HasSuffix(w.Message, f.Message) }) {
			a.warnf("%s", w.Message)
			bundle.Faults = append(bundle.Faults, manifest.Fault{Message: w.Message, Warning: true})
		}
	}
}

func (a *app) namespaceOf(w *spec.Workflow) string {
	return cmp.Or(w.Metadata.Namespace, a.client.Namespace())
}

// namespaces lists those of the bundle's workflows. An object that names none goes into each.
func (a *app) namespaces(bundle *manifest.Bundle) []string {
	return slices.Compact(slices.Sorted(slices.Values(mapped(bundle.Workflows, a.namespaceOf))))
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
