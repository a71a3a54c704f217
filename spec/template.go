package spec

// Template is one unit of work, or a group of calls to other templates. It has exactly one body.
type Template struct {
	Name        string            `json:"name,omitempty"`
	Inputs      Inputs            `json:"inputs,omitzero"`
	Outputs     Outputs           `json:"outputs,omitzero"`
	Annotations map[string]string `json:"annotations,omitempty"`

	Container    *Container    `json:"container,omitempty"`
	Script       *Script       `json:"script,omitempty"`
	Steps        [][]Call      `json:"steps,omitempty"`
	DAG          *DAG          `json:"dag,omitempty"`
	ContainerSet *ContainerSet `json:"containerSet,omitempty"`
	Suspend      *Suspend      `json:"suspend,omitempty"`
	HTTP         *HTTP         `json:"http,omitempty"`
	Data         *Data         `json:"data,omitempty"`
	Resource     Raw           `json:"resource,omitempty"`
	Plugin       Raw           `json:"plugin,omitempty"`

	RetryStrategy         *RetryStrategy    `json:"retryStrategy,omitempty"`
	Timeout               string            `json:"timeout,omitempty"`
	PendingTimeout        string            `json:"pendingTimeout,omitempty"`
	ActiveDeadlineSeconds IntOrString       `json:"activeDeadlineSeconds,omitempty"`
	Parallelism           *int64            `json:"parallelism,omitempty"`
	FailFast              *bool             `json:"failFast,omitempty"`
	FailFastStrategy      FailFastStrategy  `json:"failFastStrategy,omitempty"`
	Synchronization       *Synchronization  `json:"synchronization,omitempty"`
	Memoize               *Memoize          `json:"memoize,omitempty"`
	Daemon                *bool             `json:"daemon,omitempty"`
	Metrics               *Metrics          `json:"metrics,omitempty"`
	ArchiveLocation       *ArtifactLocation `json:"archiveLocation,omitempty"`

	PodSettings
	Metadata          PodMetadata     `json:"metadata,omitzero"`
	InitContainers    []UserContainer `json:"initContainers,omitempty" merge:"Name"`
	Sidecars          []UserContainer `json:"sidecars,omitempty" merge:"Name"`
	PriorityClassName string          `json:"priorityClassName,omitempty"`
	Priority          *int32          `json:"priority,omitempty"` // v3 only
}

// Body is a kind of template, spelt as the field that holds it.
type Body string

// The bodies that a template may have.
const (
	BodyContainer    Body = "container"
	BodyScript       Body = "script"
	BodySteps        Body = "steps"
	BodyDAG          Body = "dag"
	BodyContainerSet Body = "containerSet"
	BodySuspend      Body = "suspend"
	BodyHTTP         Body = "http"
	BodyData         Body = "data"
	BodyResource     Body = "resource"
	BodyPlugin       Body = "plugin"
)

// IsGroup reports whether the body calls other templates.
func (b Body) IsGroup() bool { return b == BodySteps || b == BodyDAG }

// IsPod reports whether Argo runs the body in a pod of its own.
func (b Body) IsPod() bool {
	return b == BodyContainer || b == BodyScript || b == BodyContainerSet || b == BodyData || b == BodyResource
}

// Bodies lists the bodies that are set. A valid template has one.
func (t *Template) Bodies() []Body {
	var set []Body
	add := func(b Body, isSet bool) {
		if isSet {
			set = append(set, b)
		}
	}
	add(BodyContainer, t.Container != nil)
	add(BodyScript, t.Script != nil)
	add(BodySteps, len(t.Steps) > 0)
	add(BodyDAG, t.DAG != nil)
	add(BodyContainerSet, t.ContainerSet != nil)
	add(BodySuspend, t.Suspend != nil)
	add(BodyHTTP, t.HTTP != nil)
	add(BodyData, t.Data != nil)
	add(BodyResource, t.Resource != nil)
	add(BodyPlugin, t.Plugin != nil)
	return set
}

// Body returns the template's body, or "" if it has none.
func (t *Template) Body() Body {
	if set := t.Bodies(); len(set) > 0 {
		return set[0]
	}
	return ""
}

// IsDaemon reports whether the template's task goes on running after its step has succeeded.
func (t *Template) IsDaemon() bool { return t.Daemon != nil && *t.Daemon }

// Main returns the container of a container or script template, or nil.
func (t *Template) Main() *Container {
	if t.Container == nil && t.Script != nil {
		return &t.Script.Container
	}
	return t.Container
}

// Containers lists the template's containers in the order in which they start: init containers, the main one or a set's members, and sidecars.
func (t *Template) Containers() (all []*Container) {
	for i := range t.InitContainers {
		all = append(all, &t.InitContainers[i].Container)
	}
	if t.Main() != nil {
		all = append(all, t.Main())
	}
	for i := 0; t.ContainerSet != nil && i < len(t.ContainerSet.Containers); i++ {
		all = append(all, &t.ContainerSet.Containers[i].Container)
	}
	for i := range t.Sidecars {
		all = append(all, &t.Sidecars[i].Container)
	}
	return all
}

// Calls yields the template's own steps or tasks.
func (t *Template) Calls(yield func(*Call) bool) {
	for _, group := range t.Steps {
		for i := range group {
			if !yield(&group[i]) {
				return
			}
		}
	}
	for i := 0; t.DAG != nil && i < len(t.DAG.Tasks); i++ {
		if !yield(&t.DAG.Tasks[i].Call) {
			return
		}
	}
}

// Suspend waits for a person, or for its duration to pass.
type Suspend struct {
	Duration string `json:"duration,omitempty"`
}

// Memoize reuses the outputs of an earlier run with the same key.
type Memoize struct {
	Key    string `json:"key,omitempty"`
	MaxAge string `json:"maxAge,omitempty"`
	Cache  *Cache `json:"cache,omitempty"`
}

// Cache names where memoized outputs are kept.
type Cache struct {
	ConfigMap *KeyRef `json:"configMap,omitempty"`
}

// Data is a template that lists the keys of an artifact, and passes the list through expressions.
type Data struct {
	Source         DataSource       `json:"source,omitzero"`
	Transformation []Transformation `json:"transformation,omitempty"`
}

// DataSource names the artifact whose keys are listed.
type DataSource struct {
	ArtifactPaths *Artifact `json:"artifactPaths,omitempty"`
}

// Transformation is one stage of a data template.
type Transformation struct {
	Expression string `json:"expression,omitempty"`
}
