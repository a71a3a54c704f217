// Package sketch decides what the web UI's graph of a workflow shows: which boxes, inside which frames, and linked to which others.
// The picture's size is bounded, however large the workflow. Start at Draw; agent/layout then gives the boxes their positions.
package sketch

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/why"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// A loop or a template above these sizes is folded until the user opens it.
	maxItems = 24
	maxCalls = 150
	maxLinks = 1000
	// maxOpened is how many children a step shows once the user opens it.
	maxOpened = 300
	// Frames stop opening by themselves at maxBoxes boxes, and even on request at maxBoxesOpened.
	maxBoxes       = 400
	maxBoxesOpened = 900
)

type sketcher struct {
	state.Reader
	header      *structs.Workflow
	program     *program.Program
	why         why.Steps
	open, close []structs.Seq
	// figures lists all figures so far, outer ones first. They are unfolded in that order.
	figures []*figure
	// asked counts the figures that the user asked for. They do not count against maxBoxes, so opening one step folds no other.
	asked int
}

// figure is a shape, with what is needed to open it.
type figure struct {
	*msg.Shape
	call  *program.Call
	outer *figure
	// caller is the key of the template that holds the call. template is set once the figure is opened as one.
	caller, template string
	isItem           bool
}

// Draw returns a workflow's canvas, with the steps in open unfolded and those in closed folded.
func Draw(r state.Reader, header *structs.Workflow, compiled *program.Program, open, closed []structs.Seq) *msg.Panel {
	canvas, entry := &msg.Panel{}, r.Step(header.ID, structs.EntrySeq)
	if entry == nil {
		return canvas
	}
	k := &sketcher{Reader: r, header: header, program: compiled, why: why.ForSteps(r, header, compiled), open: open, close: closed}
	root := &figure{Shape: &msg.Shape{Key: "root", Title: header.Name}, call: compiled.Entry}
	last := []int{k.add(canvas, root, entry)}
	k.unfold(root)
	// Drop the root's frame, unless it shows something: a retry, a wait, or that children are left out.
	if root.Inside != nil && !root.Folded && root.Attempt == nil && (entry.Stage > structs.StageAdmitting || root.Wait == nil) && len(root.Inside.Shapes) > 0 {
		canvas = root.Inside
		last = lastOf(canvas)
	}
	k.addHooks(canvas, root, last)
	for i := 1; i < len(k.figures); i++ {
		k.unfold(k.figures[i])
	}
	return canvas
}

// add puts a figure in a panel, and returns its index there. step may be nil.
func (k *sketcher) add(panel *msg.Panel, f *figure, step *structs.Step) int {
	// A blocked DAG task's row only counts its finished dependencies, so draw the task as not yet reached.
	if step != nil && step.Stage != structs.StageBlocked {
		f.Step, f.Attempt, f.Wait = step, k.LatestAttempt(step), k.why.Wait(step)
		if step.Seq != structs.EntrySeq && step.Role == structs.RoleChild {
			f.Title = k.header.DisplayName(step)
		}
	}
	k.figures, panel.Shapes = append(k.figures, f), append(panel.Shapes, f.Shape)
	return len(panel.Shapes) - 1
}

// addHooks adds the hooks that have started, and an exit hook that will still start.
func (k *sketcher) addHooks(panel *msg.Panel, owner *figure, after []int) {
	for position, hook := range owner.call.Hooks {
		var step *structs.Step
		if s := owner.Step; s != nil && s.Hooks > 0 {
			step = k.Step(s.Workflow, s.FirstHook+structs.Seq(position))
		}
		if step == nil && (!hook.IsExit() || !hook.RunsFor(owner.isItem) || owner.Step != nil && owner.Step.Done()) {
			continue
		}
		title := "hooks." + hook.Name
		if hook.IsExit() {
			title = "onExit"
		}
		f := &figure{Shape: &msg.Shape{Key: owner.Key + ":" + title, Title: title}, call: &hook.Call, outer: owner.outer, caller: owner.caller}
		panel.Links = append(panel.Links, msg.Link{From: after, To: []int{k.add(panel, f, step)}})
	}
}

// unfold gives a figure its inside, if it has one and there is room.
func (k *sketcher) unfold(f *figure) {
	body := cmp.Or(f.Attempt, f.Step)
	listedIn := func(list []structs.Seq) bool {
		return body != nil && (slices.Contains(list, f.Step.Seq) || slices.Contains(list, body.Seq))
	}
	var size, hooks int
	var small bool
	template := k.templateOf(f)
	switch {
	case body != nil && body.Kind == structs.KindLoop:
		size, hooks, small = body.Width, body.Width*len(f.call.Hooks), body.Width <= maxItems
	case template != nil:
		var links int
		size, links, hooks = measure(template)
		small = size <= maxCalls && links <= maxLinks
	}
	if size == 0 {
		return
	}
	before := len(k.figures)
	// cost is the boxes that a child takes with its hooks, as a rounded average.
	cost := 1 + (hooks+size/2)/size
	room := min(maxOpened, (maxBoxesOpened-before)/cost)
	fits := small && before-k.asked+size*cost <= maxBoxes && size <= room
	if listedIn(k.close) || !fits && (!listedIn(k.open) || room <= 0) {
		f.Folded = true
		return
	}
	f.Inside = &msg.Panel{}
	if template == nil {
		k.drawLoop(f, room)
	} else {
		k.drawTemplate(f, template, room)
	}
	if !fits {
		k.asked += len(k.figures) - before
	}
}

// templateOf returns the steps or DAG template that a figure runs or is sure to run, or nil.
func (k *sketcher) templateOf(f *figure) *program.Template {
	if body := cmp.Or(f.Attempt, f.Step); body != nil {
		// A step that has ended without children, such as on a cache hit, has nothing to show.
		if !body.Kind.IsBoundary() && body.Kind != structs.KindRetry || body.Phase.Finished() && body.Width == 0 {
			return nil
		}
		return k.program.Template(body.Template)
	}
	if f.call.When != "" || f.call.Looped() && !f.isItem {
		return nil
	}
	key := f.call.InlineKey
	if key == "" {
		key, _ = k.program.Resolve(f.caller, f.call.Template, f.call.TemplateRef) // A name with tags gives no key.
	}
	for outer := f.outer; outer != nil; outer = outer.outer {
		if outer.template == key {
			return nil // A recursion is drawn only as far as it has run.
		}
	}
	return k.program.Template(key)
}

// lastOf lists the shapes of a panel that nothing follows.
func lastOf(panel *msg.Panel) (last []int) {
	followed := make([]bool, len(panel.Shapes))
	for _, link := range panel.Links {
		for _, from := range link.From {
			followed[from] = true
		}
	}
	for i := range followed {
		if !followed[i] {
			last = append(last, i)
		}
	}
	return last
}
