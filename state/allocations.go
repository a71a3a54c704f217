package state

import (
	"iter"

	"github.com/weirflow/weir/structs"
)

// Allocation returns a live allocation.
func (r Reader) Allocation(node structs.NodeID, id structs.AllocationID) *structs.Allocation {
	return get[*structs.Allocation](r, structs.AllocationKey(node, id))
}

// Allocations yields a node's live allocations, oldest first.
func (r Reader) Allocations(node structs.NodeID) iter.Seq[*structs.Allocation] {
	return scan[*structs.Allocation](r, node.Key(), "")
}

// Cleanups yields a node's open clean-ups, oldest first.
func (r Reader) Cleanups(node structs.NodeID) iter.Seq[*structs.Cleanup] {
	return scan[*structs.Cleanup](r, node.Key(), "")
}

// Cleanup returns an open clean-up.
func (r Reader) Cleanup(node structs.NodeID, id uint64) *structs.Cleanup {
	return get[*structs.Cleanup](r, (&structs.Cleanup{Node: node, ID: id}).Key())
}
