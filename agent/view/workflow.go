package view

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Workflow is the Argo-shaped Workflow. It has a spec and status.nodes only if the detail has the rows for them.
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
				w.Status.Outputs.Artifacts = append(w.Status.Outputs.Artifacts, artifact(d, global.Artifact))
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
	w.Status.Retries = lists.Map(d.Spec.Retries, retryRecord)
	var err error
	w.Spec, err = currentSpec(h, d.Spec)
	if err != nil || (len(d.Steps) == 0 && d.Spec.Linked == nil) {
		return w, err
	}
	compiled, err := program.Load(d.Spec.Source())
	if err != nil {
		return nil, err
	}
	w.Status.StoredTemplates, w.Status.StoredWorkflowTemplateSpec = storedTemplates(compiled)
	if len(d.Steps) == 0 {
		return w, nil
	}
	ids := argoIDs(d)
	w.Status.Nodes = argoNodes(d, compiled, ids)
	w.Status.Synchronization = synchronization(d, ids)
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

// currentSpec is the stored spec with what has happened since: a suspension, a shutdown, or the parameters of a retry.
// Argo records those in the spec, while Weir keeps them beside it.
func currentSpec(h *structs.Workflow, stored *structs.Spec) (json.RawMessage, error) {
	submittedSuspended := bytes.Contains(stored.JSON, []byte(`"suspend":true`))
	if len(stored.JSON) == 0 || (h.Shutdown == "" && !h.Suspended && h.Retries == 0 && !submittedSuspended) {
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

func retryRecord(r structs.RetryRecord) api.RetryRecord {
	return api.RetryRecord{
		At: instant(r.At), Phase: api.Phase(r.Phase), Message: r.Message, RestartSuccessful: r.RestartSuccessful, NodeFieldSelector: r.Selector,
		Parameters: lists.Map(r.Parameters, func(change structs.ParameterChange) api.ParameterChange { return api.ParameterChange(change) }),
	}
}

// storedTemplates returns what a workflow has borrowed from WorkflowTemplates, as Argo's storedTemplates and storedWorkflowTemplateSpec.
func storedTemplates(compiled *program.Program) (templates map[string]json.RawMessage, whole json.RawMessage) {
	borrowed, merged := compiled.Stored()
	templates = make(map[string]json.RawMessage, len(borrowed))
	for key, template := range borrowed {
		templates[key] = asJSON(template)
	}
	return templates, asJSON(merged)
}

// synchronization is Argo's status.synchronization, or nil if the workflow neither holds a lock nor waits for one.
func synchronization(d *msg.WorkflowDetail, ids map[structs.Seq]string) *api.SynchronizationStatus {
	holders := map[string][]string{}
	awaited := map[string]bool{} // Every lock is a key, whose value says whether a step waits for it.
	for _, s := range d.Steps {
		for _, lock := range s.Locks {
			awaited[lock] = awaited[lock] || !s.Locked
			if s.Locked && s.Kind == structs.KindTop {
				holders[lock] = append(holders[lock], d.Header.Namespace+"/"+d.Header.Name)
			} else if s.Locked {
				holders[lock] = append(holders[lock], d.Header.Namespace+"/"+d.Header.Name+"/"+ids[s.Seq])
			}
		}
	}
	if len(awaited) == 0 {
		return nil
	}
	status := &api.SynchronizationStatus{}
	for _, lock := range slices.Sorted(maps.Keys(awaited)) {
		if _, kind, _ := structs.SplitLockName(lock); kind == structs.LockMutex {
			entry := api.LockHolding{Mutex: lock, Holder: cmp.Or(holders[lock]...)}
			status.Mutex = withLock(status.Mutex, entry, len(holders[lock]) > 0, awaited[lock])
		} else {
			entry := api.LockHolding{Semaphore: lock, Holders: holders[lock]}
			status.Semaphore = withLock(status.Semaphore, entry, len(holders[lock]) > 0, awaited[lock])
		}
	}
	return status
}

// withLock adds an entry to the lists of a status, which may be nil.
func withLock(status *api.LockStatus, entry api.LockHolding, held, awaited bool) *api.LockStatus {
	status = cmp.Or(status, &api.LockStatus{})
	if held {
		status.Holding = append(status.Holding, entry)
	}
	if awaited {
		status.Waiting = append(status.Waiting, entry)
	}
	return status
}

// Labels are the workflow's own labels, and those by which Argo's tools filter lists. stored may be nil.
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
