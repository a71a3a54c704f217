package api

import (
	"encoding/json"
	"time"
)

// Phase is the state of a workflow or a step.
type Phase string

// The phases. Failed means that the work itself failed. Error means that Weir or a machine could not carry it out.
const (
	Pending   Phase = "Pending"
	Running   Phase = "Running"
	Succeeded Phase = "Succeeded"
	Failed    Phase = "Failed"
	Errored   Phase = "Error"
	Skipped   Phase = "Skipped"
	Omitted   Phase = "Omitted"
)

// Finished reports whether the phase is a final one.
func (p Phase) Finished() bool { return p != "" && p != Pending && p != Running }

// Bad reports whether the phase is Failed or Error.
func (p Phase) Bad() bool { return p == Failed || p == Errored }

// Workflow is one run, in the shape of Argo's Workflow.
type Workflow struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   Metadata        `json:"metadata"`
	Spec       json.RawMessage `json:"spec,omitempty"`
	Status     WorkflowStatus  `json:"status"`
	// Warnings come only with the answer to a submission or an action.
	Warnings []Fault `json:"warnings,omitempty"`
}

// Metadata identifies an object.
type Metadata struct {
	Name         string `json:"name"`
	GenerateName string `json:"generateName,omitempty"`
	Namespace    string `json:"namespace"`
	UID          string `json:"uid,omitempty"`
	// ResourceVersion rises whenever a workflow, a template, a CronWorkflow's spec or a claim changes.
	ResourceVersion   string            `json:"resourceVersion,omitempty"`
	CreationTimestamp time.Time         `json:"creationTimestamp,omitzero"`
	Labels            map[string]string `json:"labels,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
}

// WorkflowStatus is the state of a workflow and of its steps.
type WorkflowStatus struct {
	Phase      Phase     `json:"phase"`
	Message    string    `json:"message,omitempty"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// Progress is "N/M": N of the M tasks known so far have succeeded. A task that writes its own N/M counts as that.
	Progress string   `json:"progress"`
	Outputs  *Outputs `json:"outputs,omitempty"`
	// Nodes are the steps, by their IDs.
	Nodes map[string]NodeStatus `json:"nodes,omitempty"`
	// Conditions has ArtifactGCError once artifactGC has failed to delete something.
	Conditions []Condition `json:"conditions,omitempty"`
	// StoredTemplates and StoredWorkflowTemplateSpec come with the spec. They hold what was borrowed from WorkflowTemplates, as it was at the submission.
	StoredTemplates            map[string]json.RawMessage `json:"storedTemplates,omitempty"`
	StoredWorkflowTemplateSpec json.RawMessage            `json:"storedWorkflowTemplateSpec,omitempty"`
	// Synchronization is present only if Nodes is.
	Synchronization *SynchronizationStatus `json:"synchronization,omitempty"`

	// The fields from here on are Weir's own.
	Suspended bool `json:"suspended,omitempty"`
	Archived  bool `json:"archived,omitempty"`
	// Retries is the history of manual retries, oldest first.
	Retries []RetryRecord `json:"retries,omitempty"`
	// Resetting is set until the latest retry has reset all the steps that it runs again.
	Resetting bool `json:"resetting,omitempty"`
	// Cleaning is the number of earlier allocations whose files the nodes have yet to remove. Nothing waits for that.
	Cleaning int `json:"cleaning,omitempty"`
}

// Condition is a fact about a workflow other than its phase. Status is always "True".
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Message string `json:"message,omitempty"`
}

// ConditionArtifactGCError is the type of the condition that says why an artifact was not deleted.
const ConditionArtifactGCError = "ArtifactGCError"

// RetryRecord is one manual retry.
type RetryRecord struct {
	At time.Time `json:"at"`
	// Phase and Message say how the workflow had ended before the retry.
	Phase             Phase             `json:"phase"`
	Message           string            `json:"message,omitempty"`
	RestartSuccessful bool              `json:"restartSuccessful,omitempty"`
	NodeFieldSelector string            `json:"nodeFieldSelector,omitempty"`
	Parameters        []ParameterChange `json:"parameters,omitempty"`
}

// ParameterChange is a parameter that a retry set. From is absent if the workflow had none of that name, and is truncated if it is long.
type ParameterChange struct {
	Name string  `json:"name"`
	From *string `json:"from,omitempty"`
	To   string  `json:"to"`
}

// SynchronizationStatus is the locks that a workflow holds and waits for, in Argo's shape.
type SynchronizationStatus struct {
	Mutex     *LockStatus `json:"mutex,omitempty"`
	Semaphore *LockStatus `json:"semaphore,omitempty"`
}

// LockStatus lists locks of one kind.
type LockStatus struct {
	Holding []LockHolding `json:"holding,omitempty"`
	Waiting []LockHolding `json:"waiting,omitempty"`
}

// LockHolding names a mutex and its holder, or a semaphore and its holders. It lists only holders of this workflow.
type LockHolding struct {
	Mutex     string   `json:"mutex,omitempty"`
	Holder    string   `json:"holder,omitempty"`
	Semaphore string   `json:"semaphore,omitempty"`
	Holders   []string `json:"holders,omitempty"`
}

// NodeSynchronization names a lock that a step waits for.
type NodeSynchronization struct {
	Waiting string `json:"waiting"`
}

// NodeStatus is a step in Argo's shape, which calls it a node.
type NodeStatus struct {
	ID            string       `json:"id"`
	Name          string       `json:"name"`
	DisplayName   string       `json:"displayName"`
	Type          string       `json:"type"`
	TemplateName  string       `json:"templateName,omitempty"`
	TemplateRef   *TemplateRef `json:"templateRef,omitempty"`
	TemplateScope string       `json:"templateScope,omitempty"`
	BoundaryID    string       `json:"boundaryID,omitempty"`
	Phase         Phase        `json:"phase"`
	Message       string       `json:"message,omitempty"`
	StartedAt     time.Time    `json:"startedAt,omitzero"`
	FinishedAt    time.Time    `json:"finishedAt,omitzero"`
	Progress      string       `json:"progress,omitempty"`
	Inputs        *Inputs      `json:"inputs,omitempty"`
	Outputs       *Outputs     `json:"outputs,omitempty"`
	// Children are the steps that run next, as in Argo. They are not the steps that this one contains.
	Children              []string             `json:"children,omitempty"`
	OutboundNodes         []string             `json:"outboundNodes,omitempty"`
	HostNodeName          string               `json:"hostNodeName,omitempty"`
	PodIP                 string               `json:"podIP,omitempty"`
	Daemoned              bool                 `json:"daemoned,omitempty"`
	MemoizationStatus     *MemoizationStatus   `json:"memoizationStatus,omitempty"`
	NodeFlag              *NodeFlag            `json:"nodeFlag,omitempty"`
	SynchronizationStatus *NodeSynchronization `json:"synchronizationStatus,omitempty"`
	// Note is Weir's addition: a remark that is not a failure, such as an ignored image.
	Note string `json:"note,omitempty"`
}

// TemplateRef names a template that is borrowed from a WorkflowTemplate.
type TemplateRef struct {
	Name         string `json:"name"`
	Template     string `json:"template"`
	ClusterScope bool   `json:"clusterScope,omitempty"`
}

// MemoizationStatus says where a step looked for its outputs, and whether they were there.
type MemoizationStatus struct {
	Hit       bool   `json:"hit"`
	Key       string `json:"key"`
	CacheName string `json:"cacheName"`
}

// NodeFlag marks hooks and attempts.
type NodeFlag struct {
	Hooked  bool `json:"hooked,omitempty"`
	Retried bool `json:"retried,omitempty"`
}

// Inputs are what a step was given.
type Inputs struct {
	Parameters []Parameter `json:"parameters,omitempty"`
	Artifacts  []Artifact  `json:"artifacts,omitempty"`
}

// Outputs are what a step or a workflow produced.
type Outputs struct {
	Parameters []Parameter `json:"parameters,omitempty"`
	Artifacts  []Artifact  `json:"artifacts,omitempty"`
	Result     *string     `json:"result,omitempty"`
	ExitCode   string      `json:"exitCode,omitempty"`
}

// Parameter is a named value.
type Parameter struct {
	Name       string `json:"name"`
	Value      string `json:"value"`
	GlobalName string `json:"globalName,omitempty"`
}

// Artifact is a file or a folder, in Argo's shape. If a node holds it, its key is shown under S3, as if it were in Argo's default store.
type Artifact struct {
	Name       string          `json:"name"`
	Path       string          `json:"path,omitempty"`
	SubPath    string          `json:"subPath,omitempty"`
	GlobalName string          `json:"globalName,omitempty"`
	Optional   bool            `json:"optional,omitempty"`
	Deleted    bool            `json:"deleted,omitempty"`
	Archive    json.RawMessage `json:"archive,omitempty"`
	Raw        json.RawMessage `json:"raw,omitempty"`
	HTTP       json.RawMessage `json:"http,omitempty"`
	Git        json.RawMessage `json:"git,omitempty"`
	S3         json.RawMessage `json:"s3,omitempty"`

	// NodeID is the node that holds the artifact, if one does. Argo has no such field.
	NodeID string `json:"nodeID,omitempty"`
	// Bytes and SHA256 describe the artifact as it is stored. Argo has no such fields.
	Bytes  int64  `json:"bytes,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
}
