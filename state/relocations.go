package state

import "github.com/weirflow/weir/structs"

// Relocation returns the row that covers an allocation which ran on a node, or nil if no drain has moved its files.
func (r Reader) Relocation(node structs.NodeID, allocation structs.AllocationID) *structs.Relocation {
	return First(scan[*structs.Relocation](r, node.Key(), structs.AllocationKey(node, allocation)))
}

// Holder returns the node that has the log, the artifacts and the claims that an allocation made. That node may have been purged.
// node must be the one that the allocation ran on, as its step records it, and never an earlier result of Holder.
func (r Reader) Holder(node structs.NodeID, allocation structs.AllocationID) structs.NodeID {
	if moved := r.Relocation(node, allocation); moved != nil {
		return moved.To
	}
	return node
}
