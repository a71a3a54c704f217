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

// RetryStrategy says when a template is run again. Without a limit, it may be retried for ever.
type RetryStrategy struct {
	Limit       IntOrString    `json:"limit,omitempty"`
	RetryPolicy RetryPolicy    `json:"retryPolicy,omitempty"`
	Expression  string         `json:"expression,omitempty"`
	Backoff     *Backoff       `json:"backoff,omitempty"`
	Affinity    *RetryAffinity `json:"affinity,omitempty"`
}

// RetryPolicy says whether failures, errors or both are retried.
type RetryPolicy string

// The default is OnFailure, or Always when the strategy has an expression.
const (
	RetryAlways           RetryPolicy = "Always"
	RetryOnFailure        RetryPolicy = "OnFailure"
	RetryOnError          RetryPolicy = "OnError"
	RetryOnTransientError RetryPolicy = "OnTransientError"
)

// Backoff is the wait between attempts.
type Backoff struct {
	Duration    string      `json:"duration,omitempty"`
	Factor      IntOrString `json:"factor,omitempty"`
	Cap         string      `json:"cap,omitempty"`
	MaxDuration string      `json:"maxDuration,omitempty"`
}

// RetryAffinity keeps an attempt off the nodes where earlier ones failed.
type RetryAffinity struct {
	NodeAntiAffinity *Empty `json:"nodeAntiAffinity,omitempty"`
}

// Metrics are the custom metrics of a workflow or a template.
type Metrics struct {
	Prometheus []Metric `json:"prometheus,omitempty"`
}

// Metric is one gauge, counter or histogram.
type Metric struct {
	Name      string        `json:"name,omitempty"`
	Help      string        `json:"help,omitempty"`
	Labels    []MetricLabel `json:"labels,omitempty"`
	When      string        `json:"when,omitempty"`
	Gauge     *Gauge        `json:"gauge,omitempty"`
	Counter   *Counter      `json:"counter,omitempty"`
	Histogram *Histogram    `json:"histogram,omitempty"`
}

// MetricLabel is a Prometheus label, whose value may hold tags.
type MetricLabel struct {
	Key   string `json:"key,omitempty"`
	Value string `json:"value,omitempty"`
}

// Gauge is set to, raised by or lowered by its value.
type Gauge struct {
	Value     string `json:"value,omitempty"`
	Realtime  *bool  `json:"realtime,omitempty"`
	Operation string `json:"operation,omitempty"`
}

// Counter is raised by its value.
type Counter struct {
	Value string `json:"value,omitempty"`
}

// Histogram observes its value.
type Histogram struct {
	Value   string    `json:"value,omitempty"`
	Buckets []float64 `json:"buckets,omitempty"`
}

// HTTP is a template that makes one request. The body of the response is its result.
type HTTP struct {
	Method             string       `json:"method,omitempty"`
	URL                string       `json:"url,omitempty"`
	Headers            []HTTPHeader `json:"headers,omitempty"`
	Body               string       `json:"body,omitempty"`
	BodyFrom           *HTTPBody    `json:"bodyFrom,omitempty"`
	TimeoutSeconds     *int64       `json:"timeoutSeconds,omitempty"`
	SuccessCondition   string       `json:"successCondition,omitempty"`
	InsecureSkipVerify bool         `json:"insecureSkipVerify,omitempty"`
}

// Header is an HTTP header with a literal value.
type Header struct {
	Name  string `json:"name,omitempty"`
	Value string `json:"value,omitempty"`
}

// HTTPHeader is a header whose value may be secret.
type HTTPHeader struct {
	Header
	ValueFrom *HeaderSource `json:"valueFrom,omitempty"`
}

// HeaderSource names the Secret that holds a header's value.
type HeaderSource struct {
	SecretKeyRef *KeyRef `json:"secretKeyRef,omitempty"`
}

// HTTPBody is a binary request body.
type HTTPBody struct {
	Bytes []byte `json:"bytes,omitempty"`
}
