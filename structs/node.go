package structs

import "time"

// NodeID identifies a node for as long as it keeps its data folder.
type NodeID string

// Key is the node's key, and the prefix of the keys of its allocations and clean-ups.
func (id NodeID) Key() string { return string(newKey().text(string(id))) }

// NodeStatus says whether a node takes work.
type NodeStatus string

const (
	NodeReady NodeStatus = "ready"
	// NodeSettling has reconnected while still running tasks that the servers gave up on.
	// It gets no work until it has stopped them and registered again.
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
	// Nodes of the first release report none of the next three.
	// Supervisors lists the one that takes new tasks first, then any that are finishing older tasks.
	Version     string
	Abilities   Abilities
	Supervisors []Supervisor
	// TaskAddress is its -task-address, if it has one.
	TaskAddress string
	// Problems are those that the node last reported. A node of the first release reports none.
	Problems []NodeProblem

	// The node itself gives the fields above, and the servers keep those below.
	Status NodeStatus
	// Since is when the status last changed.
	Since Time
	// Registered is the plan that last registered the node. Events about an earlier registration are ignored.
	Registered Index
	// Silence is the longest time without a heartbeat that a leader has committed for this registration. Leases lapse by it.
	Silence time.Duration
	// Draining keeps new work off it. Its tasks are stopped at DrainBy, if that is set.
	Draining bool
	DrainBy  Time
	// MoveFiles is set if the drain is to move the node's files, and MoveTo if an operator has named the receiver.
	MoveFiles bool
	MoveTo    NodeID
	// Move is how far that has got. Receiving is the drained node whose Move has this node for its receiver.
	Move      *Move
	Receiving NodeID
	// Purging is set while its allocations and clean-ups are being deleted. The node's row is deleted last.
	Purging bool
	// Tasks counts its live allocations, and Used is what they have reserved.
	Tasks int
	Used  Resources
	// Daemons counts those that are daemons, and Ports has the Ports of all.
	Daemons int
	Ports   []Ports
	// Images are those that the node is known to have, newest first.
	Images []ImageKey
	// Reservation, if set, reserves the node for a large task, and holds back smaller tasks that would delay it.
	Reservation *Reservation `codec:"Kept"`
}

// Supervisor is a process that runs a node's tasks. A supervisor of the first release reports only its PID.
type Supervisor struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	PID       int
	Version   string
	Abilities Abilities
}

func (*Node) Table() Table  { return TableNodes }
func (n *Node) Key() string { return n.ID.Key() }

// Connected reports whether the servers consider the node reachable. Only then are its leases renewed.
func (n *Node) Connected() bool { return n.Status == NodeReady || n.Status == NodeSettling }

// InService reports whether the node is ready, and no drain keeps work off it.
func (n *Node) InService() bool { return n.Status == NodeReady && !n.Draining && !n.Move.Active() }

// TakesWork reports whether tasks may be placed on the node, unless they need an ability that is Disabled.
func (n *Node) TakesWork() bool { return n.InService() && n.ProblemFor(0) == nil }

// Absent reports whether the node is lost or has left, has no tasks, and is not yet being purged.
func (n *Node) Absent() bool {
	return (n.Status == NodeLost || n.Status == NodeLeft) && n.Tasks == 0 && !n.Purging
}

// WantsMove reports whether the node's files are to move to another node.
func (n *Node) WantsMove() bool { return n.MoveFiles && !n.Purging }

// Free is how much of a resource is not reserved. It is negative if the node came back with less than its tasks have.
func (n *Node) Free(resource string) int64 { return n.Capacity[resource] - n.Used[resource] }

// Count adds an allocation to what the node has in use, or with times -1 subtracts it.
func (n *Node) Count(a *Allocation, times int) {
	n.Tasks, n.Used = n.Tasks+times, n.Used.Plus(a.Resources, times)
	if a.Daemon {
		n.Daemons += times
	}
	if len(a.Ports) > 0 {
		n.countPorts(a.Ports, times)
	}
}

func (n *Node) DrainTimer() *Timer { return &Timer{At: n.DrainBy, Node: n.ID} }

// Forfeits returns the reason to give up on one of the node's allocations, or "" if there is none.
// A leased task is given up only when its lease has lapsed, even on a lost node, so that no two tasks use its permit at once.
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
