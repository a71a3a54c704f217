package state

import (
	"slices"

	"github.com/weirflow/weir/structs"
)

const (
	// foldedShown is how many children of a folded step an outline still lists.
	foldedShown = 3
	// outlineSteps is the length beyond which an outline opens no further step, since deep trees are large too.
	outlineSteps = 5000
	// openedShown is how many children a step lists that would be folded, but is asked for.
	openedShown = 300
)

// Outline lists a workflow's steps depth first, hooks after children, for drawing a tree. Of a step with more
// than fold children it lists only a few, failed and running ones first, and names that step in folded.
// If it is in open, it lists a few hundred. Steps that have no Argo node are left out, but for loops.
func (r Reader) Outline(id structs.WorkflowID, fold int, open ...structs.Seq) (steps []*structs.Step, folded map[structs.Seq]bool) {
	folded = map[structs.Seq]bool{}
	var walk func(*structs.Step)
	walk = func(step *structs.Step) {
		if !step.Listed() {
			return
		}
		steps = append(steps, step)
		var children []*structs.Step
		switch {
		case len(steps) <= 2*outlineSteps && slices.Contains(open, step.Seq):
			children = r.Foremost(step, max(fold, openedShown))
			if step.Span() > max(fold, openedShown) {
				folded[step.Seq] = true
			}
		case len(steps) > outlineSteps && step.Span() > 0:
			folded[step.Seq] = true
		case step.Span() > fold:
			folded[step.Seq] = true
			children = r.notable(step)
		default:
			children = r.Children(step)
		}
		for _, child := range children {
			walk(child)
		}
		for hook := range r.Block(id, step.FirstHook, step.Hooks) {
			walk(hook)
		}
	}
	if entry := r.Step(id, structs.EntrySeq); entry != nil {
		walk(entry)
	}
	return steps, folded
}

// notable picks a few of a step's children. The counters tell it when to stop looking.
func (r Reader) notable(step *structs.Step) []*structs.Step {
	if step.Kind == structs.KindRetry {
		return r.Attempts(step, foldedShown)
	}
	var bad, open []*structs.Step
	wantBad, wantOpen := min(step.Failed+step.Errored, foldedShown), min(step.Open, foldedShown)
	for child := range r.Block(step.Workflow, step.First, step.Width) {
		switch {
		case len(bad) >= wantBad && len(open) >= wantOpen:
			return inOrder(bad, open)
		case child.Phase.Bad() && len(bad) < wantBad:
			bad = append(bad, child)
		case !child.Done() && child.Listed() && len(open) < wantOpen:
			open = append(open, child)
		}
	}
	return inOrder(bad, open)
}
