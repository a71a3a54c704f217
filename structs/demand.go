package structs

import (
	"encoding/json"

	"github.com/weirflow/weir/spec"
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
	// Pin, if set, is also the only node that will do.
	Pin *Pin `json:"pin,omitempty"`
	// Needs are the abilities that the task is known to need so far.
	Needs Abilities `json:"needs,omitempty"`
}

// Queue is where the tasks that ask for this wait.
func (d *Demand) Queue() Queue {
	name, _ := json.Marshal(d) // it holds only strings and numbers
	return Queue{Kind: QueueNode, Name: string(name)}
}

// Demand is what the tasks in a queue for nodes ask for.
func (q Queue) Demand() *Demand {
	d := &Demand{}
	_ = json.Unmarshal([]byte(q.Name), d) // the scheduler wrote it
	return d
}

// Reservation keeps a node's room for the head of a queue, which fits on no node now.
type Reservation struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Queue Queue
	// Until is when it lapses. Lapses counts how often it has before.
	Until  Time
	Lapses int
}

// PreferNoSchedule is the effect of a taint that only makes its node a last resort.
const PreferNoSchedule = "PreferNoSchedule"

// Taint keeps the tasks that do not tolerate it off a node.
type Taint struct {
	Key   string
	Value string
	// Effect is NoSchedule, PreferNoSchedule or NoExecute.
	Effect string
}
