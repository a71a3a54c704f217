package sketch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// This file draws the inside of an unfolded figure: a template's calls with their links, or a loop's items.

// slot is a call of a template, with its step if it has one.
type slot struct {
	call *program.Call
	step *structs.Step
}

func callsOf(t *program.Template) []*program.Call {
	if len(t.Groups) == 0 {
		return t.Tasks
	}
	return slices.Concat(t.Groups...)
}

// measure counts a template's calls, and their dependencies and hooks.
func measure(t *program.Template) (calls, links, hooks int) {
	for _, call := range callsOf(t) {
		calls, links, hooks = calls+1, links+len(call.Dependencies), hooks+len(call.Hooks)
	}
	return calls, links, hooks
}

// drawTemplate fills a figure with at most room calls of a steps or DAG template.
func (k *sketcher) drawTemplate(f *figure, t *program.Template, room int) {
	f.template = t.Key
	slots := k.slotsOf(cmp.Or(f.Attempt, f.Step), t)
	f.Folded = len(slots) > room
	if f.Folded {
		slots = mostUrgent(slots, room)
	}
	at := make(map[*program.Call]int, len(slots))
	for _, s := range slots {
		child := &figure{Shape: &msg.Shape{Key: f.Key + "/" + s.call.Name, Title: s.call.Name}, call: s.call, outer: f, caller: t.Key}
		at[s.call] = k.add(f.Inside, child, s.step)
		k.addHooks(f.Inside, child, []int{at[s.call]})
	}
	if len(t.Groups) > 0 {
		linkGroups(f.Inside, t, at)
		return
	}
	whole := linkTasks(f.Inside, t, slots, at)
	f.Folded = f.Folded || !whole
}

// slotsOf lists a template's calls in order, except the tasks that a DAG's target leaves out. body is the step that runs it, or nil.
func (k *sketcher) slotsOf(body *structs.Step, t *program.Template) (slots []slot) {
	children := func(parent *structs.Step, width int) []*structs.Step {
		byPosition := make([]*structs.Step, width)
		if parent != nil && parent.Kind != structs.KindRetry {
			for child := range k.Block(parent.Workflow, parent.First, min(parent.Width, width)) {
				byPosition[child.Position] = child
			}
		}
		return byPosition
	}
	for i, group := range children(body, len(t.Groups)) {
		for j, step := range children(group, len(t.Groups[i])) {
			slots = append(slots, slot{t.Groups[i][j], step})
		}
	}
	if len(t.Tasks) == 0 {
		return slots
	}
	target := t.DAG.Target
	if body != nil && body.Kind == structs.KindDAG && body.Width > 0 {
		target = body.Targets
	}
	selection, err := t.Select(target)
	for i, step := range children(body, len(t.Tasks)) {
		if err != nil || selection.Runs[i] {
			slots = append(slots, slot{t.Tasks[i], step})
		}
	}
	return slots
}

// mostUrgent picks the slots to draw when not all fit: the failed ones, then the unfinished ones, then the neighbours of the first of these.
func mostUrgent(slots []slot, most int) []slot {
	const failed, unfinished, other = 0, 1, 2
	urgency := func(s slot) int {
		switch {
		case s.step == nil || s.step.Stage == structs.StageBlocked:
			return other
		case s.step.Phase.Bad():
			return failed
		case !s.step.Done():
			return unfinished
		}
		return other
	}
	focus := max(0, slices.IndexFunc(slots, func(s slot) bool { return urgency(s) != other }))
	order := make([]int, len(slots))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(urgency(slots[a])-urgency(slots[b]), max(a-focus, focus-a)-max(b-focus, focus-b), a-b)
	})
	kept := make([]slot, most)
	for i, index := range slices.Sorted(slices.Values(order[:most])) {
		kept[i] = slots[index]
	}
	return kept
}

func linkGroups(panel *msg.Panel, t *program.Template, at map[*program.Call]int) {
	var before []int
	for _, group := range t.Groups {
		var drawn []int
		for _, call := range group {
			if i, ok := at[call]; ok {
				drawn = append(drawn, i)
			}
		}
		if len(before) > 0 && len(drawn) > 0 {
			panel.Links = append(panel.Links, msg.Link{From: before, To: drawn})
		}
		if len(group) > 0 {
			before = drawn
		}
	}
}

// linkTasks draws a DAG's dependencies, and reports whether it drew all. In a dense DAG each task keeps only its last few.
func linkTasks(panel *msg.Panel, t *program.Template, slots []slot, at map[*program.Call]int) (whole bool) {
	var links []msg.Link
	total := 0
	for _, s := range slots {
		var from []int
		for _, position := range s.call.Dependencies {
			if i, ok := at[t.Tasks[position]]; ok {
				from = append(from, i)
			}
		}
		total += len(from)
		if len(from) > 0 {
			links = append(links, msg.Link{From: from, To: []int{at[s.call]}})
		}
	}
	for _, link := range links {
		if total > maxLinks {
			link.From = link.From[max(0, len(link.From)-maxLinks/len(links)):]
		}
		panel.Links = append(panel.Links, link)
	}
	return total <= maxLinks
}

// drawLoop fills a figure with at most room items. Failed and running items come first, and unstarted ones get the room that is left.
func (k *sketcher) drawLoop(f *figure, room int) {
	loop := f.Step
	f.Inside.Grid, f.Folded = true, loop.Width > room
	add := func(position int, step *structs.Step) {
		item := &figure{
			Shape: &msg.Shape{Key: fmt.Sprintf("%s/%d", f.Key, position), Title: fmt.Sprintf("%s(%d)", f.call.Name, position)},
			call:  f.call, outer: f, caller: f.caller, isItem: true,
		}
		k.addHooks(f.Inside, item, []int{k.add(f.Inside, item, step)})
	}
	items, next := k.NotableChildren(loop, room), 0
	spare := room - len(items)
	fillUpTo := func(position int) {
		for ; next < position && spare > 0; next, spare = next+1, spare-1 {
			add(next, nil)
		}
	}
	for _, item := range items {
		fillUpTo(item.Position)
		add(item.Position, item)
		next = item.Position + 1
	}
	fillUpTo(loop.Width)
}
