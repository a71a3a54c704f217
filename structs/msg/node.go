package msg

import (
	"time"

	"github.com/weirflow/weir/structs"
)

// OfNode is a request that only the node which it names may send.
type OfNode interface{ NodeID() structs.NodeID }

func (r *ArtifactRequest) NodeID() structs.NodeID { return r.Node }

// NodeEvent is an event about nodes, or about whether they get work.
type NodeEvent interface {
	Event
	nodeEvent()
}

// RegisterRequest announces a node, at every start of its agent and whenever a heartbeat's reply asks for it.
type RegisterRequest struct {
	Node structs.Node
	// Running are the allocations whose tasks still run there.
	Running []structs.AllocationID
}

func (r *RegisterRequest) NodeID() structs.NodeID { return r.Node.ID }

// RegisterEvent makes a node ready, or settling if it runs allocations that are not live. What servers keep of Node is ignored.
type RegisterEvent struct {
	Node    structs.Node
	Running []structs.AllocationID
}

func (RegisterEvent) event() {}

func (RegisterEvent) nodeEvent() {}

// RegisterReply settles what the node and the servers each believe.
type RegisterReply struct {
	// Registered names this registration in heartbeats. No later reply of the feed has news from before it.
	Registered structs.Index
	// Settling is set if the node takes no work until it has ended those of Stop and registered again.
	Settling bool
	// Stop are those of Running that the servers no longer want.
	Stop []structs.AllocationID
	// Started are the live allocations that the servers know to have started.
	// One that the node has no record of must be reported as lost, never run again.
	Started []structs.AllocationID
}

// HeartbeatInterval is how often a node says that it is alive.
const HeartbeatInterval = time.Second

// HeartbeatRequest says that a node is alive.
type HeartbeatRequest struct {
	Node       structs.NodeID
	Registered structs.Index
}

func (r *HeartbeatRequest) NodeID() structs.NodeID { return r.Node }

// HeartbeatReply comes from a leader that was verified after the request was sent.
type HeartbeatReply struct {
	// Current is set if the registration stands, which renews the node's leases. Otherwise the node must register again.
	Current bool
	// LacksAbilities is set if the registration has none. A node that gave some registers again: a server of the first release has dropped them.
	LacksAbilities bool
}

// SilenceEvent says that the leader has not heard of a node's registration for some time. It disconnects the node,
// and ends the allocations whose leases have lapsed by then. Lost also ends those that have no lease.
type SilenceEvent struct {
	Node       structs.NodeID
	Registered structs.Index
	For        time.Duration
	Lost       bool
}

func (SilenceEvent) event() {}

func (SilenceEvent) nodeEvent() {}

// LeaveRequest says that a node takes no more work until it registers again.
type LeaveRequest struct{ Node structs.NodeID }

func (r *LeaveRequest) NodeID() structs.NodeID { return r.Node }

// LeaveEvent says that a node takes no more work.
type LeaveEvent struct{ Node structs.NodeID }

func (LeaveEvent) event() {}

func (LeaveEvent) nodeEvent() {}

// FeedRequest is a node's blocking query for orders.
type FeedRequest struct {
	Node structs.NodeID
	QueryOptions
}

func (r *FeedRequest) NodeID() structs.NodeID { return r.Node }

// FeedReply holds the orders given or changed after the request's index; at index 0, all that are open.
// Absence from it means nothing.
type FeedReply struct {
	Allocations []*structs.Allocation
	Cleanups    []*structs.Cleanup
	QueryMeta
}

// ReportRequest carries a node's news. A reply without error means that all of it is committed.
type ReportRequest struct {
	Node    structs.NodeID
	Reports []structs.AllocationReport
	Cleaned []uint64
	// Undeleted says why, for those of Cleaned that have left an artifact behind.
	Undeleted map[uint64]string
}

func (r *ReportRequest) NodeID() structs.NodeID { return r.Node }

// ReportEvent is a node's word on one allocation.
type ReportEvent struct {
	Node   structs.NodeID
	Report structs.AllocationReport
}

func (ReportEvent) event() {}

func (ReportEvent) nodeEvent() {}

// CleanedEvent confirms a clean-up.
type CleanedEvent struct {
	Node    structs.NodeID
	Cleanup uint64
	// Undeleted, if set, is why an artifact was left behind.
	Undeleted string
}

func (CleanedEvent) event() {}

func (CleanedEvent) nodeEvent() {}

// DrainRequest drains the node that it names, as a DrainEvent does.
type DrainRequest struct {
	ObjectRequest
	Deadline *time.Duration
	Undo     bool
}

// DrainEvent keeps new work off a node, or with Undo lets it have work again. Node is a name, an ID or the beginning of one.
type DrainEvent struct {
	Node string
	// Deadline, if set, is how long its tasks may still run.
	Deadline *time.Duration
	Undo     bool
}

func (DrainEvent) event() {}

func (DrainEvent) nodeEvent() {}

// DrainReply is the node, and what will be missed while it is away.
type DrainReply struct {
	Node     *structs.Node
	Warnings []string
}

// PurgeEvent forgets a node that is not connected, and ends its allocations as Error. Node is as in a DrainEvent.
type PurgeEvent struct{ Node string }

func (PurgeEvent) event() {}

func (PurgeEvent) nodeEvent() {}
