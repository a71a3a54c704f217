package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Workflow is the Argo-shaped Workflow. It has a spec and nodes if the detail has the rows for them.
func Workflow(d *msg.WorkflowDetail) (*api.Workflow, error) {
	h := d.Header
	w := &api.Workflow{
		APIVersion: spec.ArgoVersion,
		Kind:       spec.KindWorkflow,
		Metadata: api.Metadata{
			Name: h.Name, Namespace: h.Namespace, UID: h.UID, ResourceVersion: version(d.Index), CreationTimestamp: instant(h.CreatedAt), Labels: Labels(h, d.Spec),
			Annotations: map[string]string{"workflows.argoproj.io/pod-name-format": "v2"},
		},
		Status: api.WorkflowStatus{
			Phase: api.Phase(h.Phase), Message: h.Message, Progress: h.Progress().String(),
			StartedAt: instant(h.StartedAt), FinishedAt: instant(h.FinishedAt),
			Suspended: h.Suspended, Archived: h.Archived, Resetting: h.Resetting > 0, Cleaning: h.Cleaning, Conditions: conditions(h),
		},
	}
	if len(d.Globals) > 0 {
		w.Status.Outputs = &api.Outputs{}
		for _, global := range d.Globals {
			if global.Artifact != nil {
				w.Status.Outputs.Artifacts = append(w.Status.Outputs.Artifacts, artifact(h, global.Artifact))
				continue
			}
			w.Status.Outputs.Parameters = append(w.Status.Outputs.Parameters, api.Parameter{Name: global.Name, Value: d.Text(global.Value)})
		}
	}
	if d.Spec == nil {
		return w, nil
	}
	w.Metadata.GenerateName = d.Spec.GenerateName
	maps.Copy(w.Metadata.Annotations, d.Spec.Annotations)
	w.Status.Retries = retries(d.Spec.Retries)
	var err error
	w.Spec, err = currentSpec(h, d.Spec)
	if err != nil || (len(d.Steps) == 0 && d.Spec.Linked == nil) {
		return w, err
	}
	compiled, err := program.Load(d.Spec.Source())
	if err != nil {
		return nil, err
	}
	w.Status.StoredTemplates, w.Status.StoredWorkflowTemplateSpec = stored(compiled)
	if len(d.Steps) == 0 {
		return w, nil
	}
	ids := argoIDs(d)
	w.Status.Nodes, w.Status.Synchronization = argoNodes(d, compiled, ids), synchronization(d, ids)
	return w, nil
}

func conditions(h *structs.Workflow) []api.Condition {
	if h.Uncollected == 0 {
		return nil
	}
	message := h.CollectError
	if h.Uncollected > 1 {
		message += fmt.Sprintf(" (and %d more)", h.Uncollected-1)
	}
	return []api.Condition{{Type: api.ConditionArtifactGCError, Status: "True", Message: message}}
}

// currentSpec shows the actions that Argo records in the spec, and Weir in the header.
func currentSpec(h *structs.Workflow, stored *structs.Spec) (json.RawMessage, error) {
	saysItsOwn := bytes.Contains(stored.JSON, []byte(`"suspend":true`))
	if len(stored.JSON) == 0 || (h.Shutdown == "" && !h.Suspended && h.Retries == 0 && !saysItsOwn) {
		return stored.JSON, nil
	}
	var s spec.WorkflowSpec
	if err := json.Unmarshal(stored.JSON, &s); err != nil {
		return nil, fmt.Errorf("reading the stored spec: %w", err)
	}
	s.Shutdown, s.Suspend = spec.Shutdown(h.Shutdown), nil
	if h.Suspended {
		s.Suspend = new(true)
	}
	for _, p := range stored.Overrides() {
		s.SetParameter(p.Name, p.Text)
	}
	return json.Marshal(&s)
}

func retries(records []structs.RetryRecord) (history []api.RetryRecord) {
	for _, r := range records {
		shown := api.RetryRecord{
			At: instant(r.At), Phase: api.Phase(r.Phase), Message: r.Message, RestartSuccessful: r.RestartSuccessful, NodeFieldSelector: r.Selector,
		}
		for _, change := range r.Parameters {
			shown.Parameters = append(shown.Parameters, api.ParameterChange(change))
		}
		history = append(history, shown)
	}
	return history
}
