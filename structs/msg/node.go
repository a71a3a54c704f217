package msg

import (
	"time"

	"github.com/weirflow/weir/structs"
)

// OfNode is a request about one node, which no other node may send.
type OfNode interface{ NodeID() structs.NodeID }

func (r *ArtifactRequest) NodeID() structs.NodeID { return r.Node }

// RegisterRequest announces a node, at every start of its agent and whenever a heartbeat's reply asks for it.
type RegisterRequest struct {
	Node structs.Node
	// Running are the allocations whose tasks still run there.
	Running []structs.AllocationID
}

func (r *RegisterRequest) NodeID() structs.NodeID { return r.Node.ID }

// RegisterEvent makes a node ready, or settling if it runs allocations that are not live. It ignores the fields that servers maintain.
type RegisterEvent struct {
	Node    structs.Node
	Running []structs.AllocationID
}

func (RegisterEvent) event() {}

// RegisterReply reconciles the node's allocations with those that the servers know.
type RegisterReply struct {
	// Registered identifies this registration in heartbeats. No later reply of the feed has orders from before it.
	Registered structs.Index
	// Settling is set if the node gets no work until it has ended the allocations in Stop and registered again.
	Settling bool
	// Stop are those of Running that the servers no longer want.
	Stop []structs.AllocationID
	// Started are the live allocations that the servers know to have started.
	// One that the node has no record of must be reported as lost, never run again.
	Started []structs.AllocationID
	// KeepsHealth is set by all servers but those of the first release, which must not be sent a NodeHealth.
	KeepsHealth bool `codec:",omitempty"`
}

// HeartbeatInterval is how often a node says that it is alive.
const HeartbeatInterval = time.Second

type HeartbeatRequest struct {
	Node       structs.NodeID
	Registered structs.Index
	// Problems are only compared with the stored ones. A ReportRequest changes those.
	Problems []structs.NodeProblem `codec:",omitempty"`
}

func (r *HeartbeatRequest) NodeID() structs.NodeID { return r.Node }

// HeartbeatReply comes from a leader that was verified after the request was sent.
type HeartbeatReply struct {
	// Current is set if the registration stands, which renews the node's leases. Otherwise the node must register again.
	Current bool
	// LacksAbilities is set if the stored registration has no abilities, as when a server of the first release has dropped them.
	// A node that has some then registers again.
	LacksAbilities bool
	// WantsHealth is set if the stored problems differ from the request's. The node then reports its health again.
	WantsHealth bool `codec:",omitempty"`
}

// HealthEvent replaces a node's problems.
type HealthEvent struct {
	Node     structs.NodeID
	Problems []structs.NodeProblem
}

func (HealthEvent) event() {}

// SilenceEvent says that the leader has not heard from a node's registration for some time. It disconnects the node,
// and ends the allocations whose leases have lapsed. Lost also ends those that have no lease.
type SilenceEvent struct {
	Node       structs.NodeID
	Registered structs.Index
	For        time.Duration
	Lost       bool
}

func (SilenceEvent) event() {}

// LeaveRequest says that a node takes no more work until it registers again.
type LeaveRequest struct{ Node structs.NodeID }

func (r *LeaveRequest) NodeID() structs.NodeID { return r.Node }

// LeaveEvent says that a node takes no more work.
type LeaveEvent struct{ Node structs.NodeID }

func (LeaveEvent) event() {}

// FeedRequest is a node's blocking query for orders.
type FeedRequest struct {
	Node structs.NodeID
	QueryOptions
}

func (r *FeedRequest) NodeID() structs.NodeID { return r.Node }

// FeedReply holds the orders that were given or changed after the request's index, which at index 0
// are all open ones. An order that is missing from it has not been withdrawn.
type FeedReply struct {
	Allocations []*structs.Allocation
	Cleanups    []*structs.Cleanup
	Move        *MoveOrder `codec:",omitempty"`
	// Values has, by hash, the texts that the allocations' tasks lack.
	Values map[string]string `codec:",omitempty"`
	QueryMeta
}

// Join makes the allocations' tasks whole.
func (r *FeedReply) Join() {
	for i, allocation := range r.Allocations {
		r.Allocations[i] = allocation.Joined(func(hash string) string { return r.Values[hash] })
	}
	r.Values = nil
}

// ReportRequest says what has happened on a node. A reply without an error means that all of it is committed.
type ReportRequest struct {
	Node    structs.NodeID
	Reports []structs.AllocationReport
	// Cleaned lists the clean-ups that are done. Undeleted has the reason for each of them that has left an artifact behind.
	Cleaned   []uint64
	Undeleted map[uint64]string
	// Health, if set, is committed before the rest, so that a task which the node hands back is not placed on it again.
	Health *NodeHealth `codec:",omitempty"`
	// Registered is the node's registration. A report that a task never started counts only under the latest one:
	// a supervisor that could not record that may since have been replaced by one that runs the task.
	Registered structs.Index `codec:",omitempty"`
}

// NodeHealth is what keeps a node from working.
type NodeHealth struct {
	Problems []structs.NodeProblem
	// Unsent are the allocations whose orders the agent has withheld from its supervisor under the registration Registered.
	Unsent     []structs.AllocationID
	Registered structs.Index
}

func (r *ReportRequest) NodeID() structs.NodeID { return r.Node }

type ReportEvent struct {
	Node   structs.NodeID
	Report structs.AllocationReport
	// Registered, unless zero, voids the report if the node has registered again, and so may have read the order anew.
	Registered structs.Index
}

func (ReportEvent) event() {}

// CleanedEvent confirms a clean-up.
type CleanedEvent struct {
	Node    structs.NodeID
	Cleanup uint64
	// Undeleted, if set, is why an artifact was left behind.
	Undeleted string
}

func (CleanedEvent) event() {}

// DrainRequest drains the node that it names, as a DrainEvent does.
type DrainRequest struct {
	ObjectRequest
	Deadline *time.Duration
	Undo     bool
	// NoMove leaves the node's files where they are. To names the node that is to take them.
	NoMove bool   `codec:",omitempty" json:",omitempty"`
	To     string `codec:",omitempty" json:",omitempty"`
}

// DrainEvent keeps new work off a node, or with Undo lets it have work again. Node is a name, an ID or the beginning of one.
type DrainEvent struct {
	Node string
	// Deadline, if set, is how long its tasks may still run.
	Deadline *time.Duration
	Undo     bool
	// Move also moves its files once its tasks have ended: to the node To, if that is set.
	Move bool
	To   string
	// Shortfalls is as in a structs.Move.
	Shortfalls map[structs.NodeID]int64
}

func (DrainEvent) event() {}

// DrainReply holds the node, with warnings about the data of which only it has a copy.
type DrainReply struct {
	Node     *structs.Node
	Warnings []string
}

// PurgeEvent forgets a node that is not connected, and ends its allocations as Error. Node is as in a DrainEvent.
type PurgeEvent struct{ Node string }

func (PurgeEvent) event() {}
