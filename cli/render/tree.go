package render

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/weirflow/weir/api"
)

// This file decides which steps are shown and where. steps.go draws the rows that result.

// The step types that are drawn in a way of their own.
const (
	TypePod       = "Pod"
	TypeStepGroup = "StepGroup"
	TypeLoop      = "TaskGroup"
	TypeRetry     = "Retry"
)

// Branch is a step with the steps that it contains, hooks last.
type Branch struct {
	api.Step
	Children []*Branch
}

// BuildTree arranges an outline as a tree. It returns nil if there are no steps yet.
func BuildTree(outline []api.Step) *Branch {
	if len(outline) == 0 {
		return nil
	}
	root := &Branch{Step: outline[0]}
	bySeq := map[uint64]*Branch{root.Seq: root}
	for _, step := range outline[1:] {
		parent := bySeq[step.Parent]
		if parent == nil {
			parent = root
		}
		bySeq[step.Seq] = &Branch{Step: step}
		parent.Children = append(parent.Children, bySeq[step.Seq])
	}
	return root
}

// row is one step in its place in the drawing.
type row struct {
	*Branch
	// guide is the tree's lines to the left of the step.
	guide  string
	folded bool
}

// layout flattens a tree into rows.
type layout struct {
	// foldLoops is the number of items above which a loop is folded, or zero.
	foldLoops int
	// compact leaves out what lies inside the steps that have succeeded.
	compact bool
	rows    []row
}

// add lays out a branch. first is the guide of its own row, and rest begins the guides of the rows below it.
func (l *layout) add(b *Branch, first, rest string) {
	children, folded := l.visible(b)
	l.rows = append(l.rows, row{b, first, folded})

	// A step group is drawn as a bracket around its steps, not as a row.
	var groups [][]*Branch
	for _, child := range children {
		if inner, folded := l.visible(child); child.Type == TypeStepGroup && !folded && len(inner) > 0 {
			groups = append(groups, inner)
		} else if child.Type != TypeStepGroup || folded || child.Phase.Bad() || child.Message != "" {
			groups = append(groups, []*Branch{child})
		}
	}
	bracketed := slices.ContainsFunc(groups, func(group []*Branch) bool { return len(group) > 1 })
	for g, group := range groups {
		fork, trunk := "├─", "│ "
		if g == len(groups)-1 {
			fork, trunk = "└─", "  "
		}
		for i, member := range group {
			var lead, below string
			switch {
			case !bracketed:
				lead, below = fork, trunk
			case len(group) == 1:
				lead, below = fork+"──", trunk+"  "
			case i == 0:
				lead, below = fork+"┬─", trunk+"│ "
			case i < len(group)-1:
				lead, below = trunk+"├─", trunk+"│ "
			default:
				lead, below = trunk+"└─", trunk+"  "
			}
			l.add(member, rest+lead+" ", rest+below+" ")
		}
	}
}

// foldedShown is how many failed items of a folded loop are still drawn, and how many unfinished ones.
const foldedShown = 3

// visible returns the children to draw, and whether a progress bar stands for the others.
func (l *layout) visible(b *Branch) (children []*Branch, folded bool) {
	folded = b.Counts != nil && b.Counts.Folded
	switch {
	case l.compact && b.Phase == api.Succeeded && b.Type != TypeStepGroup && b.Parent != 0:
		return slices.DeleteFunc(slices.Clone(b.Children), func(c *Branch) bool { return !c.Hook || c.Phase == api.Succeeded }), folded
	case folded || b.Type != TypeLoop || b.Counts == nil || l.foldLoops == 0 || b.Counts.Total <= l.foldLoops:
		return b.Children, folded
	}
	bad, open := 0, 0
	for _, child := range b.Children {
		switch {
		case child.Hook:
			children = append(children, child)
		case child.Phase.Bad() && bad < foldedShown:
			bad++
			children = append(children, child)
		case !child.Phase.Finished() && open < foldedShown:
			open++
			children = append(children, child)
		}
	}
	return children, true
}

// arrange lays out a tree in at most height rows, or in any number if height is zero. hidden is how many rows did not fit.
func arrange(root *Branch, foldLoops, height int) (rows []row, hidden int) {
	for _, compact := range []bool{false, true} {
		l := layout{foldLoops: foldLoops, compact: compact}
		l.add(root, "", "")
		rows = l.rows
		if height <= 0 || len(rows) <= height {
			return rows, 0
		}
	}
	// One row must say how many are hidden. Steps that ended well are hidden first, from the oldest.
	// Then the deepest of the others are, from the newest.
	var important, endedWell []int
	for i, r := range rows {
		if i > 0 && r.Phase.Finished() && !r.Phase.Bad() {
			endedWell = append(endedWell, i)
		} else {
			important = append(important, i)
		}
	}
	depth := func(i int) int { return utf8.RuneCountInString(rows[i].guide) }
	slices.SortStableFunc(important, func(i, j int) int { return cmp.Compare(depth(i), depth(j)) })
	slices.Reverse(endedWell)
	order := slices.Concat(important, endedWell)
	var kept []row
	for _, i := range slices.Sorted(slices.Values(order[:max(height-1, 1)])) {
		kept = append(kept, rows[i])
	}
	return kept, len(rows) - len(kept)
}
