package cli

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/state/library"
)

var startableKinds = map[string]api.Kind{
	spec.KindWorkflowTemplate: api.KindTemplate, spec.KindClusterWorkflowTemplate: api.KindClusterTemplate, spec.KindCronWorkflow: api.KindCron,
}

// workflowFrom returns a file with the workflow that KIND/NAME stands for, or none if from is empty.
func (a *app) workflowFrom(ctx context.Context, from, scheduled string) ([]manifest.Source, error) {
	return workflowOf(from, scheduled, func(kind api.Kind, name string) (json.RawMessage, error) {
		object, _, err := a.client.Object(ctx, kind, name, api.Query{})
		if err != nil {
			return nil, err
		}
		return object.Spec, nil
	})
}

// workflowOf is workflowFrom for objects whose specs find gives.
func workflowOf(from, scheduled string, find func(api.Kind, string) (json.RawMessage, error)) ([]manifest.Source, error) {
	word, name, _ := strings.Cut(from, "/")
	kind, known := startableKinds[library.KindNamed(word)]
	if from != "" && (!known || name == "") {
		return nil, usagef("--from wants workflowtemplate/NAME, clusterworkflowtemplate/NAME or cronworkflow/NAME, not %q", from)
	}
	if scheduled == "" {
		scheduled = time.Now().UTC().Format(time.RFC3339)
	} else if kind != api.KindCron {
		return nil, usagef("--scheduled-time needs --from cronworkflow/NAME")
	} else if _, err := time.Parse(time.RFC3339, scheduled); err != nil {
		return nil, usagef("--scheduled-time wants a time like 2026-01-31T03:00:00Z, not %q", scheduled)
	}
	if from == "" {
		return nil, nil
	}
	stored, err := find(kind, name)
	if err != nil {
		return nil, err
	}
	w, err := library.WorkflowFrom(library.KindNamed(word), name, stored, scheduled)
	if err != nil {
		return nil, err
	}
	data, err := documents(w)
	return []manifest.Source{{Name: from, Data: data}}, err
}
