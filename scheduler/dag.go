package scheduler

import (
	"slices"

	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// This file runs a DAG template. A task gets its step only once its first dependency is done, or at once if it has none.

// advanceDAG goes over the tasks once, starting those that are ready. After that, each task that ends
// considers only its own dependents.
func (tx *txn) advanceDAG(s *structs.Step) {
	if s.Open > 0 && tx.haltOf(s) != nil {
		return
	}
	for s.Unstarted() > 0 {
		position := s.NextChild()
		s.SetNextChild(position + 1)
		tx.considerTask(s, position)
		if s.Unstarted() > 0 && tx.Spent() {
			tx.visitLater(s.Seq)
			return
		}
	}
	if s.Open > 0 {
		return
	}
	phase := tx.judgeTargets(s)
	if halt := tx.decidingHalt(s); halt != nil {
		tx.finishHalted(s, halt)
	} else if phase.Bad() {
		tx.finish(s, phase, "")
	} else {
		tx.finishWithOutputs(s)
	}
}

// notifyDependents considers the tasks that depend on a finished step, if it is a DAG task, and reports whether that is done.
func (tx *txn) notifyDependents(s *structs.Step) bool {
	if s.Role != structs.RoleChild || s.Parent != s.Boundary || s.Kind == structs.KindStepGroup || s.Kind == structs.KindTop {
		return true
	}
	dag := tx.edit(s.Parent)
	if tx.haltOf(dag) != nil {
		return true
	}
	// The tasks from NextChild on are left to advanceDAG, which has yet to reach them.
	dependents := tx.eval().Template(dag).Tasks[s.Position].Dependents
	more := func() bool { return s.Notified < len(dependents) && dependents[s.Notified] < dag.NextChild() }
	if tx.notifying && more() {
		tx.visitLater(s.Seq) // A long chain of tasks that end at once must not become an unbounded recursion.
		return false
	}
	defer func(outer bool) { tx.notifying = outer }(tx.notifying)
	tx.notifying = true
	for more() {
		s.Notified++
		tx.considerTask(dag, dependents[s.Notified-1])
		if more() && tx.Spent() {
			tx.visitLater(s.Seq)
			return false
		}
	}
	return true
}

// considerTask starts or omits a task if all its dependencies are done. Under a halt it only omits.
func (tx *txn) considerTask(dag *structs.Step, position int) {
	task, seq := tx.eval().Template(dag).Tasks[position], dag.ChildSeq(position)
	existing := tx.read(seq)
	if selection, _ := tx.eval().Selection(dag); !selection.Runs[position] || (existing != nil && existing.Stage != structs.StageBlocked) {
		return
	}
	editOrAdd := func() *structs.Step {
		if existing != nil {
			return tx.edit(seq)
		}
		return tx.newChild(dag, position, "."+task.Name)
	}

	// A blocked task remembers how many dependencies are done, so a wide join is not scanned again for each of them.
	done := 0
	if existing != nil {
		done = existing.DependenciesDone()
	}
	for done < len(task.Dependencies) && isDone(tx.read(dag.ChildSeq(task.Dependencies[done]))) {
		done++
	}
	halted := tx.haltOf(dag) != nil
	if done < len(task.Dependencies) {
		if done > 0 && !halted {
			editOrAdd().SetDependenciesDone(done)
		}
		return
	}
	runs := tx.dependsHolds(dag, task)
	if runs && halted {
		return
	}
	s := editOrAdd()
	s.SetDependenciesDone(0)
	s.Verdict = tx.inheritedVerdict(dag, task)
	if runs {
		tx.start(s, task)
		return
	}
	tx.guessTemplate(s, task)
	tx.skip(s, structs.PhaseOmitted, "omitted: depends condition not met")
	tx.visit(s)
}

func isDone(s *structs.Step) bool { return s != nil && s.Done() }

// dependsHolds reports whether the results of a task's finished dependencies let it run.
func (tx *txn) dependsHolds(dag *structs.Step, task *program.Call) bool {
	template := tx.eval().Template(dag)
	holds := func(call *program.Call, result lang.Result) bool {
		return hasResult(call, tx.read(dag.ChildSeq(call.Position)), result)
	}
	if task.Depends != nil {
		return task.Depends.Eval(func(o lang.Operand) bool { return holds(template.Call(o.Task), o.Result) })
	}
	return !slices.ContainsFunc(task.Dependencies, func(position int) bool { return !holds(template.Tasks[position], lang.Bare) })
}

// hasResult evaluates one operand of `depends`, such as a.Failed, for a finished task.
func hasResult(call *program.Call, s *structs.Step, result lang.Result) bool {
	switch result {
	case lang.Bare:
		return s.Phase == structs.PhaseSucceeded || s.Phase == structs.PhaseSkipped || continuesOn(call, s.Phase)
	case lang.ResultDaemoned:
		return s.Ready
	case lang.ResultErrored:
		return s.Phase == structs.PhaseError
	case lang.ResultAnySucceeded:
		return s.Kind == structs.KindLoop && s.Succeeded > 0
	case lang.ResultAllFailed:
		return s.Kind == structs.KindLoop && s.Failed == s.Width
	default:
		return string(s.Phase) == string(result)
	}
}

// ran reports whether a finished task was neither skipped nor omitted.
// A loop whose items were all skipped is Succeeded, but did not run.
func ran(s *structs.Step) bool {
	return s.Phase.Completed() && (s.Kind != structs.KindLoop || s.Phase.Bad() || s.Succeeded > 0)
}

// verdict is the phase that a finished task counts as: its own, or the inherited one if it never ran.
func verdict(s *structs.Step) structs.Phase {
	if ran(s) {
		return s.Phase
	}
	return s.Verdict
}

// countsAsFailure reports whether a task's verdict is bad. Its continueOn covers its own phase, but never an inherited one.
func countsAsFailure(task *program.Call, s *structs.Step) bool {
	return verdict(s).Bad() && !continuesOn(task, s.Phase)
}

// inheritedVerdict is the verdict of the first of a task's dependencies that counts as a failure, or "".
func (tx *txn) inheritedVerdict(dag *structs.Step, task *program.Call) structs.Phase {
	tasks := tx.eval().Template(dag).Tasks
	for _, position := range task.Dependencies {
		if s := tx.read(dag.ChildSeq(position)); countsAsFailure(tasks[position], s) {
			return verdict(s)
		}
	}
	return ""
}

// judgeTargets returns the verdict of a DAG's first bad target, or of the last if dag.failFast is false, or else Succeeded.
// It marks the DAG as cut short if a target was never started.
func (tx *txn) judgeTargets(dag *structs.Step) structs.Phase {
	template := tx.eval().Template(dag)
	takeLast := template.DAG.FailFast != nil && !*template.DAG.FailFast
	selection, _ := tx.eval().Selection(dag)
	phase := structs.PhaseSucceeded
	for _, position := range selection.Targets {
		target := tx.read(dag.ChildSeq(position))
		if target == nil {
			dag.Cut = true
		} else if countsAsFailure(template.Tasks[position], target) && (takeLast || !phase.Bad()) {
			phase = verdict(target)
		}
	}
	return phase
}
