// Package spec holds the types of Argo Workflows' v4.1 schema, and of the few Kubernetes objects that workflows refer to. Start
// at Workflow and Template. Every type survives a round trip through encoding/json.
//
// The types say nothing about what Weir runs: package manifest reads and checks users' files, and package lang evaluates the
// tags and expressions inside them. Nothing here does I/O.
package spec

import "slices"

// Workflow is one submitted run.
type Workflow struct {
	APIVersion string       `json:"apiVersion,omitempty"`
	Kind       string       `json:"kind,omitempty"`
	Metadata   ObjectMeta   `json:"metadata,omitzero"`
	Spec       WorkflowSpec `json:"spec,omitzero"`
}

// WorkflowTemplate is a stored spec that workflows borrow from.
type WorkflowTemplate Workflow

// ClusterWorkflowTemplate is a WorkflowTemplate that every namespace sees.
type ClusterWorkflowTemplate Workflow

// WorkflowSpec says what a workflow runs.
type WorkflowSpec struct {
	Entrypoint          string               `json:"entrypoint,omitempty"`
	Arguments           Arguments            `json:"arguments,omitzero"`
	Templates           []Template           `json:"templates,omitempty" merge:"Name"`
	TemplateDefaults    *Template            `json:"templateDefaults,omitempty"`
	WorkflowTemplateRef *WorkflowTemplateRef `json:"workflowTemplateRef,omitempty"`
	WorkflowMetadata    *WorkflowMetadata    `json:"workflowMetadata,omitempty"`
	OnExit              string               `json:"onExit,omitempty"`
	Hooks               map[string]Hook      `json:"hooks,omitempty"`

	Parallelism           *int64           `json:"parallelism,omitempty"`
	Priority              *int32           `json:"priority,omitempty"`
	Synchronization       *Synchronization `json:"synchronization,omitempty"`
	RetryStrategy         *RetryStrategy   `json:"retryStrategy,omitempty"`
	FailFastStrategy      FailFastStrategy `json:"failFastStrategy,omitempty"`
	ActiveDeadlineSeconds *int64           `json:"activeDeadlineSeconds,omitempty"`
	Suspend               *bool            `json:"suspend,omitempty"`
	Shutdown              Shutdown         `json:"shutdown,omitempty"`
	TTLStrategy           *TTLStrategy     `json:"ttlStrategy,omitempty"`
	Metrics               *Metrics         `json:"metrics,omitempty"`

	ArtifactRepositoryRef *ArtifactRepositoryRef  `json:"artifactRepositoryRef,omitempty"`
	ArtifactGC            *WorkflowArtifactGC     `json:"artifactGC,omitempty"`
	ArchiveLogs           *bool                   `json:"archiveLogs,omitempty"`
	VolumeClaimTemplates  []PersistentVolumeClaim `json:"volumeClaimTemplates,omitempty"`
	VolumeClaimGC         *VolumeClaimGC          `json:"volumeClaimGC,omitempty"`

	PodSettings
	PodMetadata          PodMetadata `json:"podMetadata,omitzero"`
	PodGC                *PodGC      `json:"podGC,omitempty"`
	PodPriorityClassName string      `json:"podPriorityClassName,omitempty"`
	PodPriority          *int32      `json:"podPriority,omitempty"` // v3 only
	PodDisruptionBudget  Raw         `json:"podDisruptionBudget,omitempty"`
	ImagePullSecrets     []ObjectRef `json:"imagePullSecrets,omitempty" merge:"Name"`
	HostNetwork          *bool       `json:"hostNetwork,omitempty"`
	DNSPolicy            string      `json:"dnsPolicy,omitempty"`
	DNSConfig            *DNSConfig  `json:"dnsConfig,omitempty"`
	ExecutorPlugins      Raw         `json:"executorPlugins,omitempty"`
}

// SetParameter sets an argument. It replaces the whole of an existing one, including its enum.
func (s *WorkflowSpec) SetParameter(name, value string) {
	p := Parameter{Name: name, Value: new(Text(value))}
	// A copy of a spec shares its slices with the original.
	list := slices.Clone(s.Arguments.Parameters)
	if old := FindParameter(list, name); old != nil {
		*old = p
	} else {
		list = append(list, p)
	}
	s.Arguments.Parameters = list
}

// AllHooks returns the workflow's hooks, with onExit as the hook "exit". The caller must not change the map.
func (s *WorkflowSpec) AllHooks() map[string]Hook { return withExitHook(s.Hooks, s.OnExit) }

// WorkflowTemplateRef borrows a whole spec.
type WorkflowTemplateRef struct {
	Name         string `json:"name,omitempty"`
	ClusterScope bool   `json:"clusterScope,omitempty"`
}

// Shutdown is a way to end a workflow early.
type Shutdown string

// Stop runs exit handlers; Terminate does not.
const (
	ShutdownStop      Shutdown = "Stop"
	ShutdownTerminate Shutdown = "Terminate"
)

// FailFastStrategy says what a failure does to the work still running beside it.
type FailFastStrategy string

// Wait lets that work finish, Stop ends it, and Terminate also skips its exit hooks.
const (
	FailFastWait      FailFastStrategy = "Wait"
	FailFastStop      FailFastStrategy = "Stop"
	FailFastTerminate FailFastStrategy = "Terminate"
)

var FailFastStrategies = []FailFastStrategy{FailFastWait, FailFastStop, FailFastTerminate}

// TTLStrategy says how long a finished workflow is kept.
type TTLStrategy struct {
	SecondsAfterCompletion *int32 `json:"secondsAfterCompletion,omitempty"`
	SecondsAfterSuccess    *int32 `json:"secondsAfterSuccess,omitempty"`
	SecondsAfterFailure    *int32 `json:"secondsAfterFailure,omitempty"`
}

// Borrows reports whether part of the spec is written in a WorkflowTemplate or a ClusterWorkflowTemplate.
func (s *WorkflowSpec) Borrows() bool {
	for i := range s.Templates {
		if s.Effective(&s.Templates[i]).borrows() {
			return true
		}
	}
	return s.WorkflowTemplateRef != nil || hooksBorrow(s.Hooks)
}

func (t *Template) borrows() bool {
	for call := range t.Calls {
		if call.TemplateRef != nil || hooksBorrow(call.Hooks) || call.Inline != nil && call.Inline.borrows() {
			return true
		}
	}
	return false
}

func hooksBorrow(hooks map[string]Hook) bool {
	for _, hook := range hooks {
		if hook.TemplateRef != nil {
			return true
		}
	}
	return false
}

// Library holds the WorkflowTemplates of one namespace, and the ClusterWorkflowTemplates.
type Library interface {
	// Template returns an object's spec, which the caller must not change, or nil if there is no such object.
	Template(cluster bool, name string) (*WorkflowSpec, error)
	Names(cluster bool) []string
}

// TemplateKind returns the kind of object that a reference with this clusterScope names.
func TemplateKind(cluster bool) string {
	if cluster {
		return KindClusterWorkflowTemplate
	}
	return KindWorkflowTemplate
}
