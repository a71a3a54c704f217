package view

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state/graph"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Workflow is the Argo-shaped Workflow, with all its nodes in memory. It has a spec and status.nodes only if the detail has the rows for them.
func Workflow(d *msg.WorkflowDetail) (*api.Workflow, error) {
	w, nodes, err := WorkflowInParts(d, nil)
	if nodes == nil {
		return w, err
	}
	w.Status.Nodes = map[string]api.NodeStatus{}
	return w, nodes(func(n *api.NodeStatus) error {
		w.Status.Nodes[n.ID] = *n
		return nil
	})
}

// WorkflowInParts is Workflow with the nodes apart, which are nil if there are none. They are made from the detail's steps,
// or else from rest, which has the later parts of a workflow that comes in parts.
func WorkflowInParts(d *msg.WorkflowDetail, rest iter.Seq2[*msg.WorkflowDetail, error]) (*api.Workflow, Nodes, error) {
	w, err := withoutTemplates(d)
	if err != nil || d.Spec == nil || (len(d.Steps) == 0 && rest == nil && d.Spec.Linked == nil) {
		return w, nil, err
	}
	compiled, err := program.Load(d.Spec.Source())
	if err != nil {
		return nil, nil, err
	}
	w.Status.StoredTemplates, w.Status.StoredWorkflowTemplateSpec = storedTemplates(compiled)
	if rest != nil {
		w.Status.Synchronization = synchronization(d.Locks)
		return w, nodesOfParts(d.Header, compiled, rest), nil
	}
	g := graph.New(d.Header, slices.Values(d.Steps), compiled)
	w.Status.Synchronization = synchronization(g.Locks())
	return w, nodesOfSteps(d, compiled, g), nil
}

// withoutTemplates is the part of a workflow that needs no compiled spec.
func withoutTemplates(d *msg.WorkflowDetail) (*api.Workflow, error) {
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
	if len(d.Globals) > 0 || d.OutputsFollow {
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
	return w, err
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
func synchronization(locks []msg.LockUse) *api.SynchronizationStatus {
	if len(locks) == 0 {
		return nil
	}
	status := &api.SynchronizationStatus{}
	for _, lock := range locks {
		if _, kind, _ := structs.SplitLockName(lock.Name); kind == structs.LockMutex {
			entry := api.LockHolding{Mutex: lock.Name, Holder: cmp.Or(lock.Holders...)}
			status.Mutex = withLock(status.Mutex, entry, len(lock.Holders) > 0, lock.Awaited)
		} else {
			entry := api.LockHolding{Semaphore: lock.Name, Holders: lock.Holders}
			status.Semaphore = withLock(status.Semaphore, entry, len(lock.Holders) > 0, lock.Awaited)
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
