package oracle

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// checkAllocations requires that no allocation disappears while its task may still run, that no ID is reused, and
// that no step has two allocations. It then runs the checks of each single allocation.
func (o *Oracle) checkAllocations() {
	for a := range state.All[*structs.Allocation](o.before.Reader) {
		if !o.ended[a.ID] && o.After.Allocation(a.Node, a.ID) == nil && !o.mayGiveUp(a) {
			o.breach("allocation %s is gone while its task may still run", a.ID)
		}
	}
	// Steps are identified by their paths, since a retry may give a step another sequence number.
	type identity struct {
		workflow structs.WorkflowID
		path     string
	}
	running := map[identity]bool{}
	newestBefore := o.newest
	for a := range state.All[*structs.Allocation](o.After.Reader) {
		o.newest = max(o.newest, a.ID)
		s := o.After.Step(a.Workflow, a.Step)
		if s == nil {
			o.breach("allocation %s has no step", a.ID)
			continue
		}
		old := o.before.Allocation(a.Node, a.ID)
		if a.ID <= newestBefore && (old == nil || old.Workflow != a.Workflow || old.Step != a.Step) {
			o.breach("%s has the allocation ID %s, which is not above all before it", o.name(s), a.ID)
		}
		if running[identity{a.Workflow, s.Path}] {
			o.breach("%s has two live allocations", o.name(s))
		}
		running[identity{a.Workflow, s.Path}] = true
		if old == nil {
			o.checkTemplate(a, s)
			o.checkPlacement(a, s)
			o.checkImagePreference(a, s)
			o.checkPorts(a, s)
			o.checkMounts(a, s)
			o.checkSecondStart(s)
			o.checkRetryNode(a, s)
		}
		if s.Serving {
			continue // A daemon that is ready has released its locks, and outlasts the other steps of its scope.
		}
		ancestry := o.ancestry(s)
		o.checkHalts(a, ancestry, old == nil)
		o.checkPermits(ancestry)
	}
}
