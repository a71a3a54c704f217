package msg

import "github.com/weirflow/weir/structs"

// NeededRequest asks which of a node's finished allocations have held artifacts that the node must not evict.
// With no allocations and an index, it only waits until the answer may have changed.
type NeededRequest struct {
	Node structs.NodeID
	// Namespace is that of all the allocations, or empty if the node does not know it.
	Namespace   string
	Allocations []structs.AllocationID
	QueryOptions
}

func (r *NeededRequest) NodeID() structs.NodeID { return r.Node }

// NeededReply lists those that an unfinished workflow or a cache refers to.
type NeededReply struct {
	Needed []structs.AllocationID
	QueryMeta
}

// DiskRequest asks a node for its DiskUsage. A user gives a name, an ID or the beginning of one, and servers pass on the ID.
type DiskRequest struct{ Node string }

func (*DiskRequest) Options() QueryOptions { return QueryOptions{} }

// DiskUsage is the room that finished allocations take on a node, in bytes.
type DiskUsage struct {
	Budget          int64
	Logs, Artifacts DiskUse
	// KeepBudget bounds Claims and Keyed, the artifacts saved under a key. Neither is ever evicted.
	KeepBudget, Claims, Keyed int64
}

func (u *DiskUsage) Used() int64 { return u.Logs.Bytes + u.Artifacts.Bytes }

// Shortfall returns how many of some more bytes the node has no room for, unless it evicts others.
func (u *DiskUsage) Shortfall(more int64) int64 { return max(0, more-max(0, u.Budget-u.Used())) }

// DiskUse is the room that one kind of file takes, and what the node has evicted of it since its agent started.
type DiskUse struct{ Bytes, Evictions, EvictedBytes int64 }
