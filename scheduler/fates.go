package scheduler

import (
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// fate is what a manual retry does to a child of a step that is being reset.
func (r *run) fate(parent, child *structs.Step) structs.Fate {
	reset := parent.Reset
	switch {
	case reset.Fates != nil:
		return reset.Fates[child.Position]
	case reset.WholeGroups && parent.Kind == structs.KindStepGroup:
		return structs.FateErase
	case child.Mark.Reruns() || (reset.Failed && (child.Phase.Bad() || child.Cut)):
		return r.redo(child, reset)
	case child.Mark == structs.MarkClose || parent.Kind == structs.KindTop:
		return structs.FateClose
	default:
		return structs.FateKeep
	}
}

// forecast returns a function that tells the fate of any step, before the steps above it have been reopened.
// It does not foresee that a daemon's users run again.
func (r *run) forecast() (fateOf func(*structs.Step) structs.Fate) {
	reopened := map[structs.Seq]*structs.Step{structs.TopSeq: r.peek(structs.TopSeq)}
	fateOf = func(s *structs.Step) structs.Fate {
		parent, above := r.peek(s.Parent), structs.FateReopen
		if parent.Kind != structs.KindTop {
			above = fateOf(parent)
		}
		switch {
		case above == structs.FateErase, above == structs.FateReopen && s.Role != structs.RoleChild:
			return structs.FateErase
		case above == structs.FateClose && s.Role != structs.RoleChild && r.runsOnClose(s):
			return structs.FateErase
		case above != structs.FateReopen, parent.Kind == structs.KindRetry && parent.First != s.Seq:
			return structs.FateKeep
		}
		if reopened[parent.Seq] == nil {
			// Each plan must do this again, so charging it could leave a wide DAG no allowance to get on with.
			work, flipped := r.Work, new(*parent)
			flipped.Reset = &structs.Reset{Failed: parent.Phase.Bad()}
			flipped.Reset.Fates = r.fixFates(flipped)
			reopened[parent.Seq], r.Work = flipped, work+planning.ReadWork
		}
		return r.fate(reopened[parent.Seq], s)
	}
	return fateOf
}

// runsOnClose reports whether a hook runs again when its owner has FateClose.
func (r *run) runsOnClose(hook *structs.Step) bool {
	return hook.Mark == structs.MarkRestart || (hook.Parent == structs.EntrySeq && r.eval().Call(hook).Name == spec.ExitHook)
}

// redo is the fate of a step that must run again: it is reopened if there may be something in it to keep.
func (r *run) redo(s *structs.Step, reset *structs.Reset) structs.Fate {
	switch {
	case s.Mark == structs.MarkRestart || s.Succeeded+s.Failed+s.Errored == 0 || (reset.WholeGroups && s.Kind == structs.KindLoop):
		return structs.FateErase
	case s.Kind == structs.KindRetry:
		return r.redo(r.peek(s.First), reset)
	default:
		return structs.FateReopen
	}
}

// fixFates returns the fates of children that depend on each other, or nil.
func (r *run) fixFates(s *structs.Step) []structs.Fate {
	if !s.Kind.IsBoundary() {
		return nil
	}
	children := make([]*structs.Step, s.Width)
	for position := range children {
		children[position] = r.peek(s.First + structs.Seq(position))
	}
	if s.Kind == structs.KindSteps {
		return r.fatesOf(s, children, nil)
	}
	tolerated := r.tolerated(s, children)
	fates := r.fatesOf(s, children, tolerated)
	// A failure is not tolerated if the DAG would fail by it again with nothing run.
	template, again := r.eval().Template(s), false
	selection, _ := r.eval().Selection(s)
	fatal := make([]bool, s.Width)
	for _, position := range selection.Targets {
		fatal[position] = true
	}
	inherits := func(next int) bool { return fatal[next] && !ran(children[next]) }
	for position, task := range slices.Backward(template.Tasks) {
		stays := fates[position] == structs.FateKeep || fates[position] == structs.FateClose
		fatal[position] = stays && fails(task, children[position]) && (fatal[position] || slices.ContainsFunc(task.Dependents, inherits))
		if fatal[position] && tolerated[position] {
			tolerated[position], again = false, true
		}
	}
	if again {
		return r.fatesOf(s, children, tolerated)
	}
	return fates
}

// fatesOf has the children run again that are marked or have failed, and erases all that follow them.
func (r *run) fatesOf(s *structs.Step, children []*structs.Step, tolerated []bool) []structs.Fate {
	template, fates := r.eval().Template(s), make([]structs.Fate, s.Width)
	changes := func(position int) bool { return fates[position] != structs.FateKeep }
	revives := func(position int) bool { return isDead(children[position]) }
	for position, child := range children {
		switch {
		case child == nil,
			s.Kind == structs.KindSteps && position > 0 && changes(position-1),
			s.Kind == structs.KindDAG && slices.ContainsFunc(template.Tasks[position].Dependencies, changes):
			fates[position] = structs.FateErase
		case s.Kind == structs.KindDAG && child.Phase == structs.PhaseOmitted && slices.ContainsFunc(template.Tasks[position].Dependencies, revives):
			fates[position] = structs.FateErase
		case revives(position) && child.Kind != structs.KindLoop:
		case child.Mark.Reruns(),
			s.Reset.Failed && child.Phase.Bad() && (tolerated == nil || !tolerated[position]),
			s.Reset.Failed && child.Cut && !child.Phase.Bad():
			fates[position] = r.redo(child, s.Reset)
			if s.Reset.WholeGroups && r.eval().Compare(child, true).Mark == structs.MarkRestart {
				fates[position] = structs.FateErase
			}
		case child.Mark == structs.MarkClose:
			fates[position] = structs.FateClose
		}
	}
	return fates
}

// tolerated says of each task of a DAG whether the workflow went past it:
// some task after it succeeded, and its outcome keeps no target from succeeding.
func (r *run) tolerated(dag *structs.Step, children []*structs.Step) []bool {
	template := r.eval().Template(dag)
	selection, _ := r.eval().Selection(dag)
	passed, blocks, tolerated := make([]bool, dag.Width), make([]bool, dag.Width), make([]bool, dag.Width)
	for _, position := range selection.Targets {
		s := children[position]
		blocks[position] = s == nil || !excused(template.Tasks[position], s.Phase)
	}
	for position, task := range slices.Backward(template.Tasks) {
		for _, next := range task.Dependents {
			after := children[next]
			passed[position] = passed[position] || passed[next] || (after != nil && after.Phase == structs.PhaseSucceeded && ran(after))
			if blocks[next] && (after == nil || !ran(after)) && !allows(task, children[position], template.Tasks[next]) {
				blocks[position] = true
			}
		}
		tolerated[position] = passed[position] && !blocks[position]
	}
	return tolerated
}

// allows reports whether a task's outcome lets a dependent run, supposing that the other tasks do as it hopes.
func allows(task *program.Call, s *structs.Step, dependent *program.Call) bool {
	switch {
	case s == nil:
		return false
	case dependent.Depends == nil:
		return hasResult(task, s, lang.Bare)
	default:
		return dependent.Depends.Eval(func(o lang.Operand) bool { return o.Task != task.Name || hasResult(task, s, o.Result) })
	}
}
