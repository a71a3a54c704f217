package oracle

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// checkPorts requires that a new task does not share a network with another that declares the same port.
func (o *Oracle) checkPorts(a *structs.Allocation, s *structs.Step) {
	port := o.portOf(a)
	if port == 0 || (o.After.Node(a.Node).GivesNetworks() && MainTask(a.Task).Image != "") {
		return
	}
	for other := range o.After.Allocations(a.Node) {
		// The other may have been given its own network before the node's drivers changed.
		if other.ID != a.ID && o.portOf(other) == port && (MainTask(other.Task).Image == "" || len(other.Ports) > len(other.Near)) {
			o.breach("%s shares the port %d with allocation %s", o.name(s), port, other.ID)
		}
	}
}

func (o *Oracle) portOf(a *structs.Allocation) int32 {
	if main := mainContainer(o.templateOf(a.Workflow, a.Step)); main != nil && len(main.Ports) > 0 {
		return main.Ports[0].ContainerPort
	}
	return 0
}

// hasDaemon reports whether a node has a daemon of an allocation's workflow, beside which the task may have had to run.
func (o *Oracle) hasDaemon(a *structs.Allocation) bool {
	for other := range o.After.Allocations(a.Node) {
		if other.ID != a.ID && other.Workflow == a.Workflow && other.Task.Daemon {
			return true
		}
	}
	return false
}

// isBesideClaim reports whether an allocation is a daemon on a node that has one of its workflow's claims.
func (o *Oracle) isBesideClaim(a *structs.Allocation) bool {
	for claim := range state.Owned[*structs.Claim](o.After.Reader, a.Workflow) {
		if node, _ := o.After.ClaimHolder(claim); node == a.Node && a.Task.Daemon {
			return true
		}
	}
	return false
}
