package state

import (
	"iter"

	"github.com/weirflow/weir/structs"
)

// Global returns one of a workflow's output parameters.
func (r Reader) Global(id structs.WorkflowID, name string) *structs.Global {
	return r.CurrentGlobal(&structs.Global{Workflow: id, Name: name})
}

// Globals yields the current values of a workflow's outputs.
func (r Reader) Globals(id structs.WorkflowID) iter.Seq[*structs.Global] {
	return func(yield func(*structs.Global) bool) {
		for global := range Owned[*structs.Global](r, id) {
			if global.Replaced || !yield(global) {
				return
			}
		}
	}
}

// CurrentGlobal returns the current value of the output that g is a value of.
func (r Reader) CurrentGlobal(g *structs.Global) *structs.Global {
	return get[*structs.Global](r, (&structs.Global{Workflow: g.Workflow, Name: g.Name, Artifact: g.Artifact}).Key())
}

// ReplacedGlobal returns the latest of the replaced values of the output that g is a value of.
func (r Reader) ReplacedGlobal(g *structs.Global) *structs.Global {
	return First(scan[*structs.Global](r, g.ReplacedKey(), ""))
}

// GlobalsUntil yields the values that the output of g was given up to an instant, the latest first.
func (r Reader) GlobalsUntil(g *structs.Global, at structs.Time) iter.Seq[*structs.Global] {
	return func(yield func(*structs.Global) bool) {
		if current := r.CurrentGlobal(g); current != nil && current.At <= at && !yield(current) {
			return
		}
		later := g.AsReplaced()
		later.At, later.Step = at+1, 0
		scan[*structs.Global](r, g.ReplacedKey(), Past(later.Key()))(yield)
	}
}

func (r Reader) GlobalArtifact(id structs.WorkflowID, name string) *structs.Artifact {
	if global := r.CurrentGlobal(&structs.Global{Workflow: id, Name: name, Artifact: &structs.Artifact{}}); global != nil {
		return global.Artifact
	}
	return nil
}
