package library

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// startable maps the words of `submit --from` to kinds: those that the argo CLI takes, and Weir's own.
var startable = map[string]string{
	"workflowtemplate": spec.KindWorkflowTemplate, "wftmpl": spec.KindWorkflowTemplate, "template": spec.KindWorkflowTemplate,
	"clusterworkflowtemplate": spec.KindClusterWorkflowTemplate, "cwft": spec.KindClusterWorkflowTemplate,
	"cwftmpl": spec.KindClusterWorkflowTemplate, "cluster-template": spec.KindClusterWorkflowTemplate,
	"cronworkflow": spec.KindCronWorkflow, "cronwf": spec.KindCronWorkflow, "cwf": spec.KindCronWorkflow, "cron": spec.KindCronWorkflow,
}

// KindNamed returns the kind that a word of `submit --from` names, or "". The word may be in any case, and plural.
func KindNamed(word string) string { return startable[strings.TrimSuffix(strings.ToLower(word), "s")] }

// WorkflowFrom returns the workflow that `submit --from` starts. The spec and the scheduled time matter only for a CronWorkflow.
func WorkflowFrom(kind, name string, specJSON []byte, scheduled string) (*spec.Workflow, error) {
	w := &spec.Workflow{APIVersion: spec.ArgoVersion, Kind: spec.KindWorkflow}
	if kind == spec.KindCronWorkflow {
		var cron spec.CronWorkflowSpec
		if err := json.Unmarshal(specJSON, &cron); err != nil {
			return nil, fmt.Errorf("reading the stored %s %s: %w", kind, name, err)
		}
		w.Metadata, w.Spec = CronMetadata(name, &cron, scheduled), cron.WorkflowSpec
	} else {
		w.Spec.WorkflowTemplateRef = &spec.WorkflowTemplateRef{Name: name, ClusterScope: kind == spec.KindClusterWorkflowTemplate}
	}
	w.Metadata.GenerateName = name + "-"
	return w, nil
}

// CronMetadata is the labels and annotations of a CronWorkflow's workflow.
func CronMetadata(name string, cron *spec.CronWorkflowSpec, scheduled string) spec.ObjectMeta {
	m := spec.ObjectMeta{Labels: map[string]string{}, Annotations: map[string]string{}}
	if given := cron.WorkflowMetadata; given != nil {
		maps.Copy(m.Labels, given.Labels)
		maps.Copy(m.Annotations, given.Annotations)
	}
	m.Labels[structs.LabelCron], m.Annotations[structs.AnnotationScheduledTime] = name, scheduled
	return m
}
