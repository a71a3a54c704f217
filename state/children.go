package state

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/weirflow/weir/structs"
)

// This file lists a step's children for display. A step may have a million, so most of these reads pick only a few.

// LatestAttempt returns nil unless the step is a retry step that has one.
func (r Reader) LatestAttempt(step *structs.Step) *structs.Step {
	if step.Kind != structs.KindRetry || step.Width == 0 {
		return nil
	}
	return r.Step(step.Workflow, step.First)
}

// Attempts lists the last few attempts of a retry step, the latest last.
func (r Reader) Attempts(step *structs.Step, most int) (attempts []*structs.Step) {
	for s := r.LatestAttempt(step); s != nil && len(attempts) < most; s = r.Step(s.Workflow, s.Previous) {
		attempts = append(attempts, s)
	}
	slices.Reverse(attempts)
	return attempts
}

// ChildrenFrom yields a step's children from a sequence number on, without its hooks.
func (r Reader) ChildrenFrom(step *structs.Step, from structs.Seq) iter.Seq[*structs.Step] {
	if step.Kind == structs.KindRetry {
		return slices.Values(slices.DeleteFunc(r.Children(step), func(s *structs.Step) bool { return s.Seq < from }))
	}
	end := step.First + structs.Seq(step.Width)
	from = min(max(from, step.First), end)
	return r.Block(step.Workflow, from, int(end-from))
}

// NotableChildren picks some of a step's children, failed and unfinished ones first, and lists them in order.
func (r Reader) NotableChildren(step *structs.Step, most int) []*structs.Step {
	if step.Kind == structs.KindRetry {
		return r.Attempts(step, most)
	}
	// Many failures must not crowd out all that runs.
	wantOpen := min(step.Open, max(most/2, most-step.Failed-step.Errored))
	wantBad := min(step.Failed+step.Errored, most-wantOpen)
	return r.pick(step, wantBad, wantOpen, most, func(s *structs.Step) bool { return s.Stage != structs.StageSettled })
}

// pick lists, in order, the first wantBad failed children of a step and the first wantOpen open ones, and fills up to atLeast with others.
// Callers take the wanted numbers from the step's counters, so that the scan stops early.
func (r Reader) pick(step *structs.Step, wantBad, wantOpen, atLeast int, isOpen func(*structs.Step) bool) []*structs.Step {
	var bad, open, rest []*structs.Step
	for child := range r.Block(step.Workflow, step.First, step.Width) {
		switch {
		case child.Phase.Bad() && len(bad) < wantBad:
			bad = append(bad, child)
		case isOpen(child) && len(open) < wantOpen:
			open = append(open, child)
		case len(rest) < atLeast:
			rest = append(rest, child)
		}
		if len(bad) == wantBad && len(open) == wantOpen && wantBad+wantOpen+len(rest) >= atLeast {
			break
		}
	}
	spare := max(0, atLeast-len(bad)-len(open))
	picked := slices.Concat(bad, open, rest[:min(len(rest), spare)])
	slices.SortFunc(picked, func(a, b *structs.Step) int { return cmp.Compare(a.Seq, b.Seq) })
	return picked
}

// Children lists a step's children in order, without its hooks.
func (r Reader) Children(step *structs.Step) []*structs.Step {
	if step.Kind == structs.KindRetry {
		return r.Attempts(step, math.MaxInt)
	}
	return slices.Collect(r.Block(step.Workflow, step.First, step.Width))
}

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
			if step.ChildCount() > max(fold, openedShown) {
				folded[step.Seq] = true
			}
		case len(steps) > outlineSteps && step.ChildCount() > 0:
			folded[step.Seq] = true
		case step.ChildCount() > fold:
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
