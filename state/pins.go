package state

import (
	"strings"

	"github.com/weirflow/weir/structs"
)

// HasStalePin reports whether a task waits for the node of a fresh claim that has since come free, or is steered by a daemon that has changed.
func (r Reader) HasStalePin(waiter *structs.Waiter) bool {
	if name := waiter.Queue.Name; !strings.Contains(name, `"folder"`) && !strings.Contains(name, `"near"`) && !strings.Contains(name, `"clashes"`) {
		return false // This spares nearly all queues the decoding.
	}
	demand := waiter.Queue.Demand()
	if demand.Near != nil && r.HasChanged(demand.Near) {
		return true
	}
	for _, id := range demand.Clashes {
		if node := r.Node(id); node == nil || node.Clash(demand.Ports) == "" {
			return true
		}
	}
	pin := demand.Pin
	if pin == nil || pin.Folder == "" {
		return false
	}
	header := r.Workflow(waiter.Workflow)
	if header == nil {
		return false
	}
	for _, name := range []structs.ClaimName{{Workflow: header.ID, Name: pin.Claim}, {Namespace: header.Namespace, Name: pin.Claim}} {
		if claim := r.Claim(name); claim != nil && claim.Folder == pin.Folder {
			return false
		}
	}
	return true
}

// HasChanged reports whether a daemon is no longer as it was when a task was tied to it.
func (r Reader) HasChanged(near *structs.Near) bool {
	if !near.Awaited {
		return r.Allocation(near.Node, near.Allocation) == nil
	}
	daemon := r.Step(near.Workflow, near.Step)
	return daemon == nil || !r.IsAwaited(daemon)
}

// IsAwaited reports whether a daemon is being stopped or started again, so that nobody knows yet where its address will lead.
func (r Reader) IsAwaited(daemon *structs.Step) bool {
	allocation := r.Allocation(daemon.Node, daemon.Allocation)
	return daemon.Serving && (!daemon.Ready || allocation == nil || allocation.Stop)
}
