package state

import (
	"iter"

	"github.com/weirflow/weir/structs"
)

// Workflow returns a header by ID, even that of a workflow being deleted.
func (r Reader) Workflow(id structs.WorkflowID) *structs.Workflow {
	return get[*structs.Workflow](r, id.Key())
}

// WorkflowByName returns the header that a name, or structs.Latest, stands for.
func (r Reader) WorkflowByName(ref structs.WorkflowRef) *structs.Workflow {
	if ref.Archived {
		return r.archivedByName(ref)
	}
	if ref.Name == structs.Latest {
		return First(r.Workflows(ref.Namespace, 0))
	}
	if name := get[*structs.Name](r, structs.NameKey(ref.Namespace, ref.Name)); name != nil {
		return r.Workflow(name.Workflow)
	}
	return nil
}

// Workflows yields the headers of a namespace, or of structs.AllNamespaces, or of the structs.ArchiveOf either, newest first.
// Unless after is zero, it starts with the next older one.
func (r Reader) Workflows(namespace string, after structs.WorkflowID) iter.Seq[*structs.Workflow] {
	start := ""
	if after != 0 {
		start = past((&structs.Listing{Namespace: namespace, Workflow: after}).Key())
	}
	return func(yield func(*structs.Workflow) bool) {
		for listing := range scan[*structs.Listing](r, structs.NamespaceKey(namespace), start) {
			if !yield(r.Workflow(listing.Workflow)) {
				return
			}
		}
	}
}

// Spec returns a workflow's spec and metadata.
func (r Reader) Spec(id structs.WorkflowID) *structs.Spec { return get[*structs.Spec](r, id.Key()) }

// Step returns one step.
func (r Reader) Step(id structs.WorkflowID, seq structs.Seq) *structs.Step {
	return get[*structs.Step](r, structs.StepKey(id, seq))
}

// Steps yields a workflow's steps from a sequence number on, hidden ones included. Parents come before their children.
func (r Reader) Steps(id structs.WorkflowID, from structs.Seq) iter.Seq[*structs.Step] {
	return scan[*structs.Step](r, id.Key(), structs.StepKey(id, from))
}

// Block yields the steps that exist among the width numbers from first on.
func (r Reader) Block(id structs.WorkflowID, first structs.Seq, width int) iter.Seq[*structs.Step] {
	return func(yield func(*structs.Step) bool) {
		if width == 0 {
			return
		}
		for step := range r.Steps(id, first) {
			if step.Seq >= first+structs.Seq(width) || !yield(step) {
				return
			}
		}
	}
}

// Text returns a value's text.
func (r Reader) Text(id structs.WorkflowID, value structs.Value) string {
	if value.Hash == "" {
		return value.Text
	}
	return get[*structs.LargeValue](r, (&structs.LargeValue{Workflow: id, Hash: value.Hash}).Key()).Text
}

// Global returns one of a workflow's output parameters.
func (r Reader) Global(id structs.WorkflowID, name string) *structs.Global {
	return get[*structs.Global](r, (&structs.Global{Workflow: id, Name: name}).Key())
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
		scan[*structs.Global](r, g.ReplacedKey(), past(later.Key()))(yield)
	}
}

// CursorAfter returns a cursor of the next workflow that has one, going round to the first after the last.
func (r Reader) CursorAfter(id structs.WorkflowID) *structs.Cursor {
	if cursor := First(scan[*structs.Cursor](r, "", past(id.Key()))); cursor != nil {
		return cursor
	}
	return First(All[*structs.Cursor](r))
}
