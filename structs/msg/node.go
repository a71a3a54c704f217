package msg

import (
	"time"

	"github.com/weirflow/weir/structs"
)

// RegisterRequest announces a node, at every start of its agent and whenever a heartbeat's reply asks for it.
type RegisterRequest struct {
	Node structs.Node
	// Running are the allocations whose tasks still run there.
	Running []structs.AllocationID
}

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

// HeartbeatRequest says that a node is alive.
type HeartbeatRequest struct {
	Node       structs.NodeID
	Registered structs.Index
}

// HeartbeatReply comes from a leader that was verified after the request was sent.
type HeartbeatReply struct {
	// Current is set if the registration stands, which renews the node's leases. Otherwise the node must register again.
	Current bool
	// LacksAbilities is set if the registration has none. A node that gave some registers again: a server of the first release has dropped them.
	LacksAbilities bool
}

// HeartbeatInterval is how often a node says that it is alive.
const HeartbeatInterval = time.Second

// LeaveRequest says that a node takes no more work until it registers again.
type LeaveRequest struct{ Node structs.NodeID }

// FeedRequest is a node's blocking query for orders.
type FeedRequest struct {
	Node structs.NodeID
	QueryOptions
}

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

// Empty is a message with nothing to say.
type Empty struct{}

// LogsRequest asks a node for part of an allocation's log.
type LogsRequest struct {
	Node       structs.NodeID
	Allocation structs.AllocationID
	// Offset is 0 or an earlier reply's Next. Lines that were rotated away are skipped.
	Offset int64
	// Tail, if positive, starts at the last Tail lines instead.
	Tail int
	// Wait is how long to wait for a line or for the end of the task, even of one that the node has yet to hear of.
	Wait time.Duration
}

// Options implements Query.
func (*LogsRequest) Options() QueryOptions { return QueryOptions{} }

// LogsReply is a bounded part of a log.
type LogsReply struct {
	Lines []LogLine
	Next  int64
	// More is set if further lines are there already. Ended is set if none will ever follow.
	More  bool
	Ended bool
	// Away, if set, says why the log cannot be had: for now, or with Ended for good.
	Away string
}

// LogLine is one line of a task's output, without its newline.
type LogLine struct {
	At     structs.Time
	Stderr bool
	Text   string
	// AfterGap is set if the lines before this one were rotated away before they were read.
	AfterGap bool
	// Partial is set if the main container's line was too long, and goes on in its next line of the same stream.
	Partial bool
}

// GapNotice stands for the missing lines where a log is written as plain text.
const GapNotice = "weir: earlier lines were dropped: the log outgrew what a node keeps"
