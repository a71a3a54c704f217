package state

import (
	"slices"

	"github.com/weirflow/weir/structs"
)

const (
	// foldedShown is how many failed children, and how many running ones, an outline lists of a folded step.
	foldedShown = 3
	// outlineSteps is the length beyond which an outline unfolds no further step, since a deep tree can be as large as a wide one.
	outlineSteps = 5000
	// openedShown is how many children an outline lists of a large step that the caller has opened.
	openedShown = 300
)

// Outline lists a workflow's steps depth first, hooks after children, for drawing a tree. A step with more than fold children
// is folded: only a few failed and running children are listed, or a few hundred if the step is in open.
// The folded steps are returned too. Hidden steps are left out, except for loops.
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
			children = r.NotableChildren(step, max(fold, openedShown))
			if step.Span() > max(fold, openedShown) {
				folded[step.Seq] = true
			}
		case len(steps) > outlineSteps && step.Span() > 0:
			folded[step.Seq] = true
		case step.Span() > fold:
			folded[step.Seq] = true
			children = r.foldedChildren(step)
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

// foldedChildren picks the few failed and running children that a folded step shows.
func (r Reader) foldedChildren(step *structs.Step) []*structs.Step {
	if step.Kind == structs.KindRetry {
		return r.Attempts(step, foldedShown)
	}
	running := func(s *structs.Step) bool { return !s.Done() && s.Listed() }
	return r.pick(step, min(step.Failed+step.Errored, foldedShown), min(step.Open, foldedShown), 0, running)
}
