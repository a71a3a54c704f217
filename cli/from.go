package cli

import (
	"context"
	"encoding/json"
	"maps"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/structs"
)

// fromKinds has the words that the argo CLI takes, and Weir's own. A plural is taken too.
var fromKinds = map[string]api.Kind{
	"workflowtemplate": api.KindTemplate, "wftmpl": api.KindTemplate, "template": api.KindTemplate,
	"clusterworkflowtemplate": api.KindClusterTemplate, "cwft": api.KindClusterTemplate, "cwftmpl": api.KindClusterTemplate, "cluster-template": api.KindClusterTemplate,
	"cronworkflow": api.KindCron, "cronwf": api.KindCron, "cwf": api.KindCron, "cron": api.KindCron,
}

// workflowFrom returns a file with the workflow that KIND/NAME stands for, or none if from is empty.
func (a *app) workflowFrom(ctx context.Context, from, scheduled string) ([]manifest.Source, error) {
	word, name, _ := strings.Cut(from, "/")
	kind, known := fromKinds[strings.TrimSuffix(strings.ToLower(word), "s")]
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
	object, _, err := a.client.Object(ctx, kind, name, api.Query{})
	if err != nil {
		return nil, err
	}
	w := spec.Workflow{APIVersion: spec.ArgoVersion, Kind: spec.KindWorkflow, Metadata: spec.ObjectMeta{GenerateName: name + "-"}}
	w.Spec.WorkflowTemplateRef = &spec.WorkflowTemplateRef{Name: name, ClusterScope: kind == api.KindClusterTemplate}
	if kind == api.KindCron {
		var cron spec.CronWorkflowSpec
		if err := json.Unmarshal(object.Spec, &cron); err != nil {
			return nil, err
		}
		w.Spec, w.Metadata.Labels = cron.WorkflowSpec, map[string]string{structs.LabelCron: name}
		w.Metadata.Annotations = map[string]string{}
		if given := cron.WorkflowMetadata; given != nil {
			maps.Copy(w.Metadata.Labels, given.Labels)
			maps.Copy(w.Metadata.Annotations, given.Annotations)
		}
		w.Metadata.Annotations[structs.AnnotationScheduledTime] = scheduled
	}
	data, err := documents(&w)
	return []manifest.Source{{Name: from, Data: data}}, err
}
