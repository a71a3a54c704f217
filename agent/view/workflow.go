package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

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

// stored is Argo's storedTemplates and storedWorkflowTemplateSpec.
func stored(compiled *program.Program) (templates map[string]json.RawMessage, whole json.RawMessage) {
	borrowed, merged := compiled.Stored()
	if len(borrowed) > 0 {
		templates = make(map[string]json.RawMessage, len(borrowed))
	}
	for key, template := range borrowed {
		templates[key] = asJSON(template)
	}
	return templates, asJSON(merged)
}

// synchronization is Argo's status.synchronization, or nil if the workflow neither holds a lock nor waits for one.
func synchronization(d *msg.WorkflowDetail, ids map[structs.Seq]string) *api.SynchronizationStatus {
	holders, awaited := map[string][]string{}, map[string]bool{}
	for _, s := range d.Steps {
		if len(s.Locks) == 0 {
			continue
		}
		holder := d.Header.Namespace + "/" + d.Header.Name
		if s.Kind != structs.KindTop {
			holder += "/" + ids[s.Seq]
		}
		for _, lock := range s.Locks {
			if s.Locked {
				holders[lock] = append(holders[lock], holder)
			} else {
				awaited[lock] = true
			}
		}
	}
	if len(holders)+len(awaited) == 0 {
		return nil
	}
	status := &api.SynchronizationStatus{}
	entry := func(lock string) (*api.LockStatus, api.LockHolding) {
		list, holding := &status.Semaphore, api.LockHolding{Semaphore: lock, Holders: holders[lock]}
		if _, kind, _ := structs.SplitLockName(lock); kind == structs.LockMutex {
			list, holding = &status.Mutex, (api.LockHolding{Mutex: lock})
			if len(holders[lock]) > 0 {
				holding.Holder = holders[lock][0]
			}
		}
		if *list == nil {
			*list = &api.LockStatus{}
		}
		return *list, holding
	}
	for _, lock := range slices.Sorted(maps.Keys(holders)) {
		list, holding := entry(lock)
		list.Holding = append(list.Holding, holding)
	}
	for _, lock := range slices.Sorted(maps.Keys(awaited)) {
		list, holding := entry(lock)
		list.Waiting = append(list.Waiting, holding)
	}
	return status
}

// Labels are the workflow's own, and those by which Argo's tools filter lists. stored may be nil.
func Labels(w *structs.Workflow, stored *structs.Spec) map[string]string {
	labels := map[string]string{}
	if stored != nil {
		maps.Copy(labels, stored.Labels)
	}
	labels["workflows.argoproj.io/phase"] = string(w.Phase)
	labels["workflows.argoproj.io/completed"] = strconv.FormatBool(w.Phase.Finished())
	if w.Archived {
		labels["workflows.argoproj.io/workflow-archiving-status"] = "Persisted"
	}
	return labels
}

// Summary is a workflow's line in a list.
func Summary(w *structs.Workflow, stored *structs.Spec) api.WorkflowSummary {
	return api.WorkflowSummary{
		Name: w.Name, Namespace: w.Namespace, UID: w.UID, Labels: Labels(w, stored),
		Phase: api.Phase(w.Phase), Message: w.Message, Priority: w.Priority, Progress: w.Progress().String(), Suspended: w.Suspended && !w.Phase.Finished(),
		CreatedAt: instant(w.CreatedAt), StartedAt: instant(w.StartedAt), FinishedAt: instant(w.FinishedAt),
	}
}
