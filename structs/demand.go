package structs

import "github.com/weirflow/weir/spec"

// Resources are amounts by name: thousandths of a core of CPU, bytes of memory, and whole devices of anything else.
// An absent name is zero, and no entry is.
type Resources map[string]int64

// The resources that every node has.
const (
	ResourceCPU    = "cpu"
	ResourceMemory = "memory"
)

// Demand is all that a task asks of its node.
type Demand struct {
	// Labels must all be the node's.
	Labels map[string]string `json:"labels,omitempty"`
	// Affinity, unless empty, has a term that the node meets.
	Affinity    []spec.NodeSelectorTerm `json:"affinity,omitempty"`
	Tolerations []spec.Toleration       `json:"tolerations,omitempty"`
	// NodeName, if set, is the only node that will do.
	NodeName  string    `json:"nodeName,omitempty"`
	Resources Resources `json:"resources,omitempty"`
}

// Taint keeps the tasks that do not tolerate it off a node.
type Taint struct {
	Key   string
	Value string
	// Effect is NoSchedule, PreferNoSchedule or NoExecute.
	Effect string
}
