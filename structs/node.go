package structs

import "time"

// NodeID identifies a node for as long as it keeps its data folder.
type NodeID string

// Key is the node's key, and the prefix of the keys of its allocations and clean-ups.
func (id NodeID) Key() string { return string(newKey().text(string(id))) }

// NodeStatus says whether a node takes work.
type NodeStatus string

// The statuses.
const (
	NodeReady NodeStatus = "ready"
	// NodeSettling has come back with tasks that the servers gave up, and takes no work until it registers without them.
	NodeSettling NodeStatus = "settling"
	// NodeDisconnected has fallen silent. It gets no work, but its tasks run on and keep their permits.
	NodeDisconnected NodeStatus = "disconnected"
	// NodeLeft has shut down and takes no work until it registers again.
	NodeLeft NodeStatus = "left"
	// NodeLost has been silent for too long. Its allocations end as Error, those with a lease once that has lapsed.
	NodeLost NodeStatus = "lost"
)

// Node is a machine with a client agent.
type Node struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	ID       NodeID
	Name     string
	Labels   map[string]string
	Drivers  []string
	MaxTasks int
	Taints   []Taint
	Capacity Resources
	// The first release reports none of these. Supervisors has the one that takes new tasks, and then any that are finishing older ones.
	Version     string
	Abilities   Abilities
	Supervisors []Supervisor

	// The node itself gives the fields above, and the servers keep those below.
	Status NodeStatus
	// Since is when the status last changed.
	Since Time
	// Registered is the plan that last registered it. News of an earlier registration is ignored.
	Registered Index
	// Silence is the longest that a leader has gone without hearing of this registration, as far as that has had consequences.
	Silence time.Duration
	// Draining keeps new work off it. Its tasks are stopped at DrainBy, if that is set.
	Draining bool
	DrainBy  Time
	// Purging is set while its allocations and clean-ups are being dropped, after which the row goes.
	Purging bool
	// Tasks counts its live allocations, and Used is what they have reserved.
	Tasks int
	Used  Resources
	// Kept, if set, holds back the tasks that would delay a larger one.
	Kept *Reservation
}

// Supervisor is a process that runs a node's tasks. One of the first release has only a PID.
type Supervisor struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	PID       int
	Version   string
	Abilities Abilities
}

func (*Node) Table() Table  { return TableNodes }
func (n *Node) Key() string { return n.ID.Key() }

// Connected reports whether the servers take the node to be there. Only then are its leases renewed.
func (n *Node) Connected() bool { return n.Status == NodeReady || n.Status == NodeSettling }

// TakesWork reports whether tasks may be placed on the node.
func (n *Node) TakesWork() bool { return n.Status == NodeReady && !n.Draining }

// Free is how much of a resource is not reserved. It is negative if the node came back with less than its tasks have.
func (n *Node) Free(resource string) int64 { return n.Capacity[resource] - n.Used[resource] }

// Count adds an allocation to what the node has, or with -1 takes it away.
func (n *Node) Count(a *Allocation, times int) {
	n.Tasks, n.Used = n.Tasks+times, n.Used.Plus(a.Resources, times)
}

// DrainTimer is the timer of the node's DrainBy.
func (n *Node) DrainTimer() *Timer { return &Timer{At: n.DrainBy, Node: n.ID} }

// Forfeits says why one of the node's allocations is to be given up, or is empty.
// A lease outlasts even the loss of the node, since its permit is promised to be safe.
func (n *Node) Forfeits(a *Allocation) string {
	switch lapse := a.LapsesAfter(); {
	case n.Purging:
		return "its node " + n.Name + " was purged"
	case lapse == 0 && n.Status == NodeLost:
		return "its node " + n.Name + " was lost"
	case lapse != 0 && n.Silence >= lapse:
		return "its lease of " + a.Task.Lease.String() + " lapsed while its node " + n.Name + " was silent"
	default:
		return ""
	}
}
