package msg

import (
	"time"

	"github.com/weirflow/weir/structs"
)

// NodeEvent is an event about nodes, or about whether they get work.
type NodeEvent interface {
	Event
	nodeEvent()
}

// RegisterEvent makes a node ready, or settling if it runs allocations that are not live. What servers keep of Node is ignored.
type RegisterEvent struct {
	Node    structs.Node
	Running []structs.AllocationID
}

// LeaveEvent says that a node takes no more work.
type LeaveEvent struct{ Node structs.NodeID }

// SilenceEvent says that the leader has not heard of a node's registration for some time. It disconnects the node,
// and ends the allocations whose leases have lapsed by then. Lost also ends those that have no lease.
type SilenceEvent struct {
	Node       structs.NodeID
	Registered structs.Index
	For        time.Duration
	Lost       bool
}

// DrainEvent keeps new work off a node, or with Undo lets it have work again. Node is a name, an ID or the beginning of one.
type DrainEvent struct {
	Node string
	// Deadline, if set, is how long its tasks may still run.
	Deadline *time.Duration
	Undo     bool
}

// PurgeEvent forgets a node that is not connected, and ends its allocations as Error. Node is as in a DrainEvent.
type PurgeEvent struct{ Node string }

// PauseEvent pauses or resumes scheduling.
type PauseEvent struct{ Paused bool }

// ReportEvent is a node's word on one allocation.
type ReportEvent struct {
	Node   structs.NodeID
	Report structs.AllocationReport
}

// CleanedEvent confirms a clean-up.
type CleanedEvent struct {
	Node    structs.NodeID
	Cleanup uint64
	// Undeleted, if set, is why an artifact was left behind.
	Undeleted string
}

func (RegisterEvent) event() {}
func (LeaveEvent) event()    {}
func (SilenceEvent) event()  {}
func (DrainEvent) event()    {}
func (PurgeEvent) event()    {}
func (PauseEvent) event()    {}
func (ReportEvent) event()   {}
func (CleanedEvent) event()  {}

func (RegisterEvent) nodeEvent() {}
func (LeaveEvent) nodeEvent()    {}
func (SilenceEvent) nodeEvent()  {}
func (DrainEvent) nodeEvent()    {}
func (PurgeEvent) nodeEvent()    {}
func (PauseEvent) nodeEvent()    {}
func (ReportEvent) nodeEvent()   {}
func (CleanedEvent) nodeEvent()  {}
