package structs

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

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
	// Near, if set, ties it to the node of a daemon.
	Near *Near `json:"near,omitempty"`
	// Ports, if set, must be free on a node whose network the task would share. HostNetwork says that it would on any node.
	Ports       *Ports `json:"ports,omitempty"`
	HostNetwork bool   `json:"hostNetwork,omitempty"`
	// Clashes are the nodes on which a daemon that serves the task has one of those ports.
	Clashes []NodeID `json:"clashes,omitempty"`
	// Needs are the abilities that the task is known to need so far.
	Needs Abilities `json:"needs,omitempty"`
	// Barred are nodes that may not run the task, and Avoided those that may only if no other has room. Both are sorted.
	Barred  []NodeID `json:"barred,omitempty"`
	Avoided []NodeID `json:"avoided,omitempty"`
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

// Resources are amounts by name: thousandths of a core of CPU, bytes of memory, and whole devices of anything else.
// An absent name counts as zero, and no entry holds zero.
type Resources map[string]int64

// The resources that every node has.
const (
	ResourceCPU    = "cpu"
	ResourceMemory = "memory"
)

// Plus returns the sum with n times other, and changes neither.
func (r Resources) Plus(other Resources, n int) Resources {
	if len(other) == 0 {
		return r
	}
	sum := Resources{}
	maps.Copy(sum, r)
	for name, amount := range other {
		sum[name] += int64(n) * amount
		if sum[name] == 0 {
			delete(sum, name)
		}
	}
	if len(sum) == 0 {
		return nil
	}
	return sum
}

// Devices returns the names other than CPU and memory, sorted.
func (r Resources) Devices() (names []string) {
	for name := range r {
		if name != ResourceCPU && name != ResourceMemory {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Describe gives words such as "500m cpu and 2Gi memory".
func (r Resources) Describe() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(r)) {
		parts = append(parts, FormatAmount(name, r[name])+" "+name)
	}
	return strings.Join(parts, " and ")
}

// FormatAmount spells an amount as a workflow would. Memory is cut to two decimals of its unit.
func FormatAmount(resource string, amount int64) string {
	switch {
	case resource == ResourceCPU && amount%1000 == 0:
		return strconv.FormatInt(amount/1000, 10)
	case resource == ResourceCPU:
		return strconv.FormatInt(amount, 10) + "m"
	case resource != ResourceMemory:
		return strconv.FormatInt(amount, 10)
	}
	size, units := float64(amount), []string{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"}
	for size >= 1024 {
		size, units = size/1024, units[1:]
	}
	return strconv.FormatFloat(float64(int64(size*100))/100, 'f', -1, 64) + units[0]
}
