package oracle

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// allocationHistory is what the state forgets about allocations.
type allocationHistory struct {
	live []*structs.Allocation
	// newest is the highest ID so far.
	newest structs.AllocationID
	// ended are those whose nodes have reported their end.
	ended map[structs.AllocationID]bool
}

func (o *Oracle) checkAllocations() {
	for _, a := range o.live {
		if !o.ended[a.ID] && o.After.Allocation(a.Node, a.ID) == nil && !o.mayGiveUp(a) {
			o.breach("allocation %s is gone while its task may still run", a.ID)
		}
	}
	// A step is known by its path here, since a retry may give it another number.
	type identity struct {
		workflow structs.WorkflowID
		path     string
	}
	running, newest := map[identity]bool{}, o.newest
	o.live = o.live[:0]
	for a := range state.All[*structs.Allocation](o.After.Reader) {
		o.live, o.newest = append(o.live, a), max(o.newest, a.ID)
		s := o.After.Step(a.Workflow, a.Step)
		if s == nil {
			o.breach("allocation %s has no step", a.ID)
			continue
		}
		old := o.before.Allocation(a.Node, a.ID)
		if a.ID <= newest && (old == nil || old.Workflow != a.Workflow || old.Step != a.Step) {
			o.breach("%s has the allocation ID %s, which is not above all before it", o.name(s), a.ID)
		}
		if running[identity{a.Workflow, s.Path}] {
			o.breach("%s has two live allocations", o.name(s))
		}
		running[identity{a.Workflow, s.Path}] = true
		if old == nil {
			o.checkEdition(a, s)
			o.checkPlacement(a, s)
			o.checkMounts(a, s)
		}
		if s.Serving {
			continue // it has given back its permits, and outlasts the other steps of its scope
		}
		line := o.line(s)
		o.checkDooms(a, line, old == nil)
		o.checkPermits(line)
	}
}
