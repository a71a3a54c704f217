package state

import (
	"slices"
	"strings"

	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// HasStalePin reports whether a task waits for the node of a fresh claim that has since come free, or is steered by a daemon that has changed.
func (r Reader) HasStalePin(waiter *structs.Waiter) bool {
	has := func(field string) bool { return strings.Contains(waiter.Queue.Name, field) }
	if !has(`"folder"`) && !has(`"optional"`) && !has(`"near"`) && !has(`"clashes"`) {
		return false // This spares nearly all queues the decoding.
	}
	demand := waiter.Queue.Demand()
	if r.followsInVain(demand) {
		return true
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

// followsInVain reports whether a demand still reflects a daemon or a node as it no longer is.
func (r Reader) followsInVain(demand *structs.Demand) bool {
	if near := demand.Near; near != nil && (r.HasChanged(near) || (!near.Awaited && !fit.SuitsWhenWell(demand, r.Node(near.Node)))) {
		return true
	}
	if pin := demand.Pin; pin != nil && pin.Optional {
		if node := r.Node(pin.Node); node == nil || node.Status != structs.NodeReady || node.Draining || !fit.SuitsWhenWell(demand, node) {
			return true
		}
	}
	return slices.ContainsFunc(demand.Clashes, func(id structs.NodeID) bool { return r.Node(id) == nil || r.Node(id).Clash(demand.Ports) == "" })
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
