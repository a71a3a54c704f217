package structs

import (
	"encoding/json"

	"github.com/weirflow/weir/spec"
)

// Demand is all that a task asks of its node.
type Demand struct {
	// Labels must all be on the node.
	Labels map[string]string `json:"labels,omitempty"`
	// Affinity, if not empty, must have a term that the node meets.
	Affinity    []spec.NodeSelectorTerm `json:"affinity,omitempty"`
	Tolerations []spec.Toleration       `json:"tolerations,omitempty"`
	// NodeName, if set, names the only node that may run the task.
	NodeName  string    `json:"nodeName,omitempty"`
	Resources Resources `json:"resources,omitempty"`
	// Pin, if set, ties the task to the node that holds its volume claim.
	Pin *Pin `json:"pin,omitempty"`
	// Needs are the abilities that the task is known to need so far.
	Needs Abilities `json:"needs,omitempty"`
}

// Queue returns the queue in which tasks with this demand wait. The demand's JSON is the queue's name.
func (d *Demand) Queue() Queue {
	name, _ := json.Marshal(d) // it holds only strings and numbers
	return Queue{Kind: QueueNode, Name: string(name)}
}

// Demand decodes the name of a queue for nodes.
func (q Queue) Demand() *Demand {
	d := &Demand{}
	_ = json.Unmarshal([]byte(q.Name), d) // the scheduler wrote it
	return d
}

// Reservation holds a node's room for the first task of a queue that fits on no node now, so that small tasks cannot starve it.
type Reservation struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Queue Queue
	// Until is when the reservation lapses. Lapses counts how often it has lapsed before.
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
