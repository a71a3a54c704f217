package view

import (
	"encoding/json"
	"fmt"
	"maps"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// Workflow is the Argo-shaped Workflow. It has a spec and nodes if the detail has the rows for them.
func Workflow(d *structs.WorkflowDetail) (*api.Workflow, error) {
	h := d.Header
	w := &api.Workflow{
		APIVersion: spec.ArgoVersion,
		Kind:       spec.KindWorkflow,
		Metadata: api.Metadata{
			Name: h.Name, Namespace: h.Namespace, UID: h.UID, CreationTimestamp: instant(h.CreatedAt), Labels: Labels(h, d.Spec),
			Annotations: map[string]string{"workflows.argoproj.io/pod-name-format": "v2"},
		},
		Status: api.WorkflowStatus{
			Phase: api.Phase(h.Phase), Message: h.Message, Progress: progress(h.TasksDone, h.Tasks),
			StartedAt: instant(h.StartedAt), FinishedAt: instant(h.FinishedAt),
		},
	}
	if len(d.Globals) > 0 {
		w.Status.Outputs = &api.Outputs{}
		for _, global := range d.Globals {
			w.Status.Outputs.Parameters = append(w.Status.Outputs.Parameters, api.Parameter{Name: global.Name, Value: d.Text(global.Value)})
		}
	}
	if d.Spec == nil {
		return w, nil
	}
	w.Metadata.GenerateName = d.Spec.GenerateName
	maps.Copy(w.Metadata.Annotations, d.Spec.Annotations)
	var err error
	if w.Spec, err = currentSpec(h, d.Spec.JSON); err != nil || len(d.Steps) == 0 {
		return w, err
	}
	compiled, err := program.Load(d.Spec.JSON)
	if err != nil {
		return nil, err
	}
	w.Status.Nodes = nodes(d, compiled)
	return w, nil
}

// currentSpec shows the actions that Argo records in the spec, and Weir in the header.
func currentSpec(h *structs.Workflow, stored []byte) (json.RawMessage, error) {
	if h.Shutdown == "" || len(stored) == 0 {
		return stored, nil
	}
	var s spec.WorkflowSpec
	if err := json.Unmarshal(stored, &s); err != nil {
		return nil, fmt.Errorf("reading the stored spec: %w", err)
	}
	s.Shutdown = spec.Shutdown(h.Shutdown)
	return json.Marshal(&s)
}
