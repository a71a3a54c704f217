package spec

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
