package state

import (
	"iter"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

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

// ClaimHolder returns the ID and the name of the node that has a claim's folder. That node may have been purged.
func (r Reader) ClaimHolder(claim *structs.Claim) (structs.NodeID, string) {
	if moved := r.Relocation(claim.Node, claim.Allocation()); moved != nil {
		return moved.To, moved.ToName
	}
	return claim.Node, claim.NodeName
}

// ClaimsOn yields the claims whose folders a node has. It reads every claim.
func (r Reader) ClaimsOn(node structs.NodeID) iter.Seq[*structs.Claim] {
	return func(yield func(*structs.Claim) bool) {
		for claim := range All[*structs.Claim](r) {
			if holder, _ := r.ClaimHolder(claim); holder == node && !yield(claim) {
				return
			}
		}
	}
}

// MovingTo returns the drained node whose files a receiver has been ordered to fetch, or nil.
func (r Reader) MovingTo(receiver structs.NodeID) *structs.Node {
	to := r.Node(receiver)
	if to == nil || to.Receiving == "" {
		return nil
	}
	if from := r.Node(to.Receiving); from.Move.Copying() && from.Move.Ordered != 0 {
		return from
	}
	return nil
}

// AddHolders records in a detail where those of the artifacts are that a drain has moved.
func (r Reader) AddHolders(d *msg.WorkflowDetail, artifacts ...structs.Artifact) {
	for i := range artifacts {
		held := artifacts[i].Held
		if held == nil {
			continue
		}
		if moved := r.Relocation(held.Node, held.Allocation); moved != nil {
			if d.Holders == nil {
				d.Holders = map[structs.AllocationID]structs.NodeID{}
			}
			d.Holders[held.Allocation] = moved.To
		}
	}
}
