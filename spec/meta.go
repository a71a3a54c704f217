package spec

// The API versions of the kinds below.
const (
	ArgoVersion = "argoproj.io/v1alpha1"
	CoreVersion = "v1"
)

// The kinds of object that a file may hold.
const (
	KindWorkflow                = "Workflow"
	KindWorkflowTemplate        = "WorkflowTemplate"
	KindClusterWorkflowTemplate = "ClusterWorkflowTemplate"
	KindCronWorkflow            = "CronWorkflow"
	KindConfigMap               = "ConfigMap"
	KindSecret                  = "Secret"
	KindPersistentVolumeClaim   = "PersistentVolumeClaim"
)

// Annotations with a meaning. Weir's extensions are annotations because Argo's CLI refuses unknown fields.
const (
	AnnotationDisplayName      = "workflows.argoproj.io/display-name"
	AnnotationFailFastStrategy = "weir/fail-fast-strategy"
	AnnotationHoldLocks        = "weir/hold-locks"
	AnnotationLease            = "weir/lease"
	AnnotationPorts            = "weir/ports"
)

type ObjectMeta struct {
	Name         string            `json:"name,omitempty"`
	GenerateName string            `json:"generateName,omitempty"`
	Namespace    string            `json:"namespace,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	Annotations  map[string]string `json:"annotations,omitempty"`

	// A server sets the rest. They appear in exported files.
	UID                        string   `json:"uid,omitempty"`
	ResourceVersion            string   `json:"resourceVersion,omitempty"`
	Generation                 int64    `json:"generation,omitempty"`
	CreationTimestamp          string   `json:"creationTimestamp,omitempty"`
	DeletionTimestamp          string   `json:"deletionTimestamp,omitempty"`
	DeletionGracePeriodSeconds *int64   `json:"deletionGracePeriodSeconds,omitempty"`
	SelfLink                   string   `json:"selfLink,omitempty"`
	Finalizers                 []string `json:"finalizers,omitempty"`
	OwnerReferences            Raw      `json:"ownerReferences,omitempty"`
	ManagedFields              Raw      `json:"managedFields,omitempty"`
}

// GeneratedName returns GenerateName followed by suffix. Like Kubernetes, it cuts a prefix
// that would make the name too long for a label.
func (m *ObjectMeta) GeneratedName(suffix string) string {
	return m.GenerateName[:min(len(m.GenerateName), labelValue.maxLength-len(suffix))] + suffix
}

// PodMetadata holds the labels and annotations that a task sees through fieldRef.
type PodMetadata struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// WorkflowMetadata is added to a workflow's metadata when it starts.
type WorkflowMetadata struct {
	Labels      map[string]string    `json:"labels,omitempty"`
	Annotations map[string]string    `json:"annotations,omitempty"`
	LabelsFrom  map[string]LabelFrom `json:"labelsFrom,omitempty"`
}

// LabelFrom computes a label's value.
type LabelFrom struct {
	Expression string `json:"expression,omitempty"`
}

// ObjectRef names an object in the same namespace.
type ObjectRef struct {
	Name string `json:"name,omitempty"`
}

// KeyRef names one entry of a ConfigMap or a Secret.
type KeyRef struct {
	Name     string `json:"name,omitempty"`
	Key      string `json:"key,omitempty"`
	Optional bool   `json:"optional,omitempty"`
}
