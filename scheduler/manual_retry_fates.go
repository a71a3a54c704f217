package scheduler

import (
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// This file chooses each step's fate in a manual retry: to be kept, erased or reopened. It changes nothing; manual_retry.go acts on the fates.

// fateOf says what a manual retry does to a child of a step that is being reset. child is nil if there is none at that position.
func (tx *txn) fateOf(parent, child *structs.Step) structs.Fate {
	switch reset := parent.Reset; {
	case child == nil:
		return structs.FateKeep
	case reset.Fates != nil:
		return reset.Fates[child.Position]
	case reset.WholeGroups && parent.Kind == structs.KindStepGroup:
		return structs.FateErase
	case child.Mark.Reruns() || (reset.Failed && (child.Phase.Bad() || child.Cut)):
		return tx.eraseOrReopen(child, reset)
	case child.Mark == structs.MarkClose || parent.Kind == structs.KindTop:
		return structs.FateClose
	default:
		return structs.FateKeep
	}
}

// eraseOrReopen returns the fate of a step that must run again. It is reopened if there may be something in it to keep.
func (tx *txn) eraseOrReopen(s *structs.Step, reset *structs.Reset) structs.Fate {
	switch {
	case s.Mark == structs.MarkRestart || s.Succeeded+s.Failed+s.Errored == 0 || (reset.WholeGroups && s.Kind == structs.KindLoop):
		return structs.FateErase
	case s.Kind == structs.KindRetry:
		return tx.eraseOrReopen(tx.read(s.First), reset)
	default:
		return structs.FateReopen
	}
}

// rerunsOnClose reports whether a hook runs again when its owner has FateClose.
func (tx *txn) rerunsOnClose(hook *structs.Step) bool {
	return hook.Mark == structs.MarkRestart || (hook.Parent == structs.EntrySeq && tx.eval().Call(hook).Name == spec.ExitHook)
}

// forecast has copies of steps as they will be once they are reset. It starts empty, and is valid within one plan.
type forecast map[structs.Seq]*structs.Step

// forecastFate tells the fate of any step, before the steps above it have been reset.
// It does not foresee that a daemon's users run again.
func (tx *txn) forecastFate(s *structs.Step, asReset forecast) structs.Fate {
	parent, above := tx.read(s.Parent), structs.FateReopen
	if parent.Kind == structs.KindTop {
		asReset[parent.Seq] = parent
	} else {
		above = tx.forecastFate(parent, asReset)
	}
	switch isHook := s.Role != structs.RoleChild; {
	case above == structs.FateErase, isHook && above == structs.FateReopen, isHook && above == structs.FateClose && tx.rerunsOnClose(s):
		return structs.FateErase
	case above != structs.FateReopen, parent.Kind == structs.KindRetry && parent.First != s.Seq:
		return structs.FateKeep
	}
	if asReset[parent.Seq] == nil {
		work, copied := tx.Work, new(*parent)
		copied.Reset = &structs.Reset{Failed: parent.Phase.Bad()}
		copied.Reset.Fates = tx.boundaryFates(copied)
		asReset[parent.Seq] = copied
		// This counts as one read. Each plan must do it again, so its full cost could use up the allowance before a wide DAG makes progress.
		tx.Work = work + planning.ReadWork
	}
	return tx.fateOf(asReset[parent.Seq], s)
}

// boundaryFates returns the fates of all children of a Steps or DAG step, since those depend on each other. It is nil for other steps.
func (tx *txn) boundaryFates(s *structs.Step) []structs.Fate {
	if !s.Kind.IsBoundary() {
		return nil
	}
	children := make([]*structs.Step, s.Width)
	for position := range children {
		children[position] = tx.read(s.ChildSeq(position))
	}
	if s.Kind == structs.KindSteps {
		return tx.spreadFates(s, children, nil)
	}
	tolerated := tx.toleratedTasks(s, children)
	fates := tx.spreadFates(s, children, tolerated)

	// A failure cannot be tolerated after all if keeping it would fail the DAG again, with nothing run.
	selection, _ := tx.eval().Selection(s)
	fatal, changed := make([]bool, s.Width), false
	for _, position := range selection.Targets {
		fatal[position] = true
	}
	// A task is fatal if it is kept as a failure and is a target, or passes its verdict on to a fatal task that never ran.
	inherits := func(next int) bool { return fatal[next] && !ran(children[next]) }
	for position, task := range slices.Backward(tx.eval().Template(s).Tasks) {
		kept := fates[position] == structs.FateKeep || fates[position] == structs.FateClose
		fatal[position] = kept && countsAsFailure(task, children[position]) && (fatal[position] || slices.ContainsFunc(task.Dependents, inherits))
		if fatal[position] && tolerated[position] {
			tolerated[position], changed = false, true
		}
	}
	if changed {
		return tx.spreadFates(s, children, tolerated)
	}
	return fates
}

// spreadFates decides that marked and failed children run again, and that all that follow them are erased.
func (tx *txn) spreadFates(s *structs.Step, children []*structs.Step, tolerated []bool) []structs.Fate {
	template, fates := tx.eval().Template(s), make([]structs.Fate, s.Width)
	changes := func(position int) bool { return fates[position] != structs.FateKeep }
	dead := func(position int) bool { return isDeadDaemon(children[position]) }
	for position, child := range children {
		switch {
		case child == nil,
			s.Kind == structs.KindSteps && position > 0 && changes(position-1),
			s.Kind == structs.KindDAG && slices.ContainsFunc(template.Tasks[position].Dependencies, changes),
			s.Kind == structs.KindDAG && child.Phase == structs.PhaseOmitted && slices.ContainsFunc(template.Tasks[position].Dependencies, dead):
			fates[position] = structs.FateErase
		case dead(position) && child.Kind != structs.KindLoop:
			fates[position] = structs.FateKeep // reviveDaemons starts it again in place.
		case child.Mark.Reruns(),
			s.Reset.Failed && child.Phase.Bad() && (tolerated == nil || !tolerated[position]),
			s.Reset.Failed && child.Cut && !child.Phase.Bad():
			fates[position] = tx.eraseOrReopen(child, s.Reset)
			if s.Reset.WholeGroups && tx.eval().Compare(child, true).Mark == structs.MarkRestart {
				fates[position] = structs.FateErase
			}
		case child.Mark == structs.MarkClose:
			fates[position] = structs.FateClose
		}
	}
	return fates
}

// toleratedTasks says of each task of a DAG whether the workflow went past it, so that even its failure is kept.
// That is so if some task after it succeeded, and its outcome keeps no target from succeeding.
func (tx *txn) toleratedTasks(dag *structs.Step, children []*structs.Step) []bool {
	template := tx.eval().Template(dag)
	selection, _ := tx.eval().Selection(dag)
	// passed: a later task has succeeded. blocks: the task is a target without continueOn, or keeps a blocking task from running.
	passed, blocks, tolerated := make([]bool, dag.Width), make([]bool, dag.Width), make([]bool, dag.Width)
	for _, position := range selection.Targets {
		s := children[position]
		blocks[position] = s == nil || !continuesOn(template.Tasks[position], s.Phase)
	}
	for position, task := range slices.Backward(template.Tasks) {
		for _, next := range task.Dependents {
			after := children[next]
			passed[position] = passed[position] || passed[next] || (after != nil && after.Phase == structs.PhaseSucceeded && ran(after))
			if blocks[next] && (after == nil || !ran(after)) && !letsRun(task, children[position], template.Tasks[next]) {
				blocks[position] = true
			}
		}
		tolerated[position] = passed[position] && !blocks[position]
	}
	return tolerated
}

// letsRun reports whether a task's outcome lets a dependent run, if all operands about other tasks are true.
func letsRun(task *program.Call, s *structs.Step, dependent *program.Call) bool {
	switch {
	case s == nil:
		return false
	case dependent.Depends == nil:
		return hasResult(task, s, lang.Bare)
	default:
		return dependent.Depends.Eval(func(o lang.Operand) bool { return o.Task != task.Name || hasResult(task, s, o.Result) })
	}
}
