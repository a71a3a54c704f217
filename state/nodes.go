package state

import (
	"iter"
	"slices"
	"strings"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (r Reader) Node(id structs.NodeID) *structs.Node { return get[*structs.Node](r, id.Key()) }

// NodeQueueHeads yields the first waiter of each queue for nodes.
func (r Reader) NodeQueueHeads() iter.Seq[*structs.Waiter] {
	return r.heads(structs.QueueNode.Key())
}

// FindNode returns the node that a user means by an ID, a name or the beginning of an ID.
// Of several with one name it takes the only one that is preferred, if there is just one.
func (r Reader) FindNode(text string, preferred func(*structs.Node) bool) (*structs.Node, *msg.Error) {
	if text == "" {
		return nil, msg.Errorf(msg.CodeInvalid, "a node's name or ID is needed")
	}
	var named, begun []*structs.Node
	for node := range All[*structs.Node](r) {
		switch {
		case string(node.ID) == text:
			return node, nil
		case node.Name == text:
			named = append(named, node)
		case strings.HasPrefix(string(node.ID), text):
			begun = append(begun, node)
		}
	}
	if best := slices.DeleteFunc(slices.Clone(named), func(n *structs.Node) bool { return !preferred(n) }); len(best) == 1 {
		return best[0], nil
	}
	found := named
	if len(found) == 0 {
		found = begun
	}
	switch len(found) {
	case 0:
		return nil, msg.Errorf(msg.CodeNotFound, "node %s not found", text)
	case 1:
		return found[0], nil
	}
	ids := make([]string, len(found))
	for i, node := range found {
		ids[i] = string(node.ID) + " (" + string(node.Status) + ")"
	}
	return nil, msg.Errorf(msg.CodeConflict, "%s stands for %d nodes; give the ID of one: %s", text, len(found), strings.Join(ids, ", "))
}

// ConnectedNode returns the preferred node if it is connected, or else any that is. It reports false, with the preferred one, if none is.
func (r Reader) ConnectedNode(preferred structs.NodeID) (structs.NodeID, bool) {
	if node := r.Node(preferred); node != nil && node.Connected() {
		return preferred, true
	}
	for node := range All[*structs.Node](r) {
		if node.Connected() {
			return node.ID, true
		}
	}
	return preferred, false
}

func (r Reader) Allocation(node structs.NodeID, id structs.AllocationID) *structs.Allocation {
	return get[*structs.Allocation](r, structs.AllocationKey(node, id))
}

// Allocations yields a node's live allocations, oldest first.
func (r Reader) Allocations(node structs.NodeID) iter.Seq[*structs.Allocation] {
	return scan[*structs.Allocation](r, node.Key(), "")
}

// AddCutValues adds to values the texts that an allocation's task lacks.
func (r Reader) AddCutValues(values map[string]string, a *structs.Allocation) {
	for hash := range a.SplicedHashes {
		if secret := get[*structs.SecretText](r, hash); secret != nil {
			values[hash] = secret.Text
		} else {
			values[hash] = r.LargeValue(a.Workflow, hash).Rest
		}
	}
}

// IsSecretTextUsed reports whether any allocation needs the SecretText with a hash.
func (r Reader) IsSecretTextUsed(hash string) bool {
	return First(scan[*structs.SecretUse](r, hash, "")) != nil
}

// Cleanups yields a node's open clean-ups, oldest first.
func (r Reader) Cleanups(node structs.NodeID) iter.Seq[*structs.Cleanup] {
	return scan[*structs.Cleanup](r, node.Key(), "")
}

func (r Reader) Cleanup(node structs.NodeID, id uint64) *structs.Cleanup {
	return get[*structs.Cleanup](r, (&structs.Cleanup{Node: node, ID: id}).Key())
}

// Claim returns the row that binds a volume claim to a node, or nil if no task has mounted it yet.
func (r Reader) Claim(name structs.ClaimName) *structs.Claim {
	return get[*structs.Claim](r, (&structs.Claim{ClaimName: name}).Key())
}

// WorkflowClaims yields the bound claims of volumeClaimTemplates whose keys are above the given one.
func (r Reader) WorkflowClaims(after string) iter.Seq[*structs.Claim] {
	return scan[*structs.Claim](r, "", max(after+"\x00", structs.WorkflowID(1).Key()))
}
