package scheduler

import (
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// advanceDAG goes over the tasks once, starting those that are ready. After that, each task that ends
// considers only its own dependents.
func (tx *txn) advanceDAG(s *structs.Step) {
	if s.Open > 0 && tx.haltOf(s) != nil {
		return
	}
	for s.Unstarted() > 0 {
		position := s.NextChild()
		s.SetNextChild(position + 1)
		tx.consider(s, position)
		if tx.yield(s, s.Unstarted() > 0) {
			return
		}
	}
	if s.Open > 0 {
		return
	}
	verdict := tx.judgeDAG(s)
	switch {
	case tx.endedByHalt(s):
	case verdict.Bad():
		tx.finish(s, verdict, "")
	default:
		tx.succeed(s)
	}
}

// notifyDependents considers the tasks that depend on a finished one, and reports whether that is done.
func (tx *txn) notifyDependents(s *structs.Step) bool {
	if s.Role != structs.RoleChild || s.Parent != s.Boundary || s.Kind == structs.KindStepGroup || s.Kind == structs.KindTop {
		return true
	}
	dag := tx.edit(s.Parent)
	if tx.haltOf(dag) != nil {
		return true
	}
	// The DAG's own round has yet to reach the tasks from Next on.
	dependents := tx.eval().Template(dag).Tasks[s.Position].Dependents
	more := func() bool { return s.Notified < len(dependents) && dependents[s.Notified] < dag.NextChild() }
	if tx.notifying && more() {
		tx.visitLater(s.Seq) // a long chain of tasks that end at once must not become one unbounded recursion
		return false
	}
	defer func(outer bool) { tx.notifying = outer }(tx.notifying)
	tx.notifying = true
	for more() {
		s.Notified++
		tx.consider(dag, dependents[s.Notified-1])
		if tx.yield(s, more()) {
			return false
		}
	}
	return true
}

// consider starts or omits a task if all its dependencies are done. Under a halt it only omits.
func (tx *txn) consider(dag *structs.Step, position int) {
	c := tx.eval()
	task, seq := c.Template(dag).Tasks[position], dag.ChildSeq(position)
	existing := tx.read(seq)
	if selection, _ := c.Selection(dag); !selection.Runs[position] || (existing != nil && existing.Stage != structs.StageBlocked) {
		return
	}
	row := func() *structs.Step {
		if existing != nil {
			return tx.edit(seq)
		}
		return tx.newChild(dag, position, "."+task.Name)
	}

	// A blocked row remembers how many dependencies are done, so a wide join is not scanned again for each of them.
	done := 0
	if existing != nil {
		done = existing.DependenciesDone()
	}
	for done < len(task.Dependencies) && isDone(tx.read(dag.ChildSeq(task.Dependencies[done]))) {
		done++
	}
	halted := tx.haltOf(dag) != nil
	switch {
	case done < len(task.Dependencies):
		if done > 0 && !halted {
			row().SetDependenciesDone(done)
		}
	case !tx.dependsHolds(dag, task):
		s := row()
		s.SetDependenciesDone(0)
		s.Verdict = tx.inherited(dag, task)
		tx.name(s, task)
		tx.skip(s, structs.PhaseOmitted, "omitted: depends condition not met")
		tx.visit(s)
	case !halted:
		s := row()
		s.SetDependenciesDone(0)
		s.Verdict = tx.inherited(dag, task)
		tx.start(s, task)
	}
}

func isDone(s *structs.Step) bool { return s != nil && s.Done() }

func (tx *txn) dependsHolds(dag *structs.Step, task *program.Call) bool {
	template := tx.eval().Template(dag)
	holds := func(call *program.Call, result lang.Result) bool {
		return hasResult(call, tx.read(dag.ChildSeq(call.Position)), result)
	}
	if task.Depends != nil {
		return task.Depends.Eval(func(o lang.Operand) bool { return holds(template.Call(o.Task), o.Result) })
	}
	for _, position := range task.Dependencies {
		if !holds(template.Tasks[position], lang.Bare) {
			return false
		}
	}
	return true
}

func hasResult(call *program.Call, s *structs.Step, result lang.Result) bool {
	switch result {
	case lang.Bare:
		return s.Phase == structs.PhaseSucceeded || s.Phase == structs.PhaseSkipped || excused(call, s.Phase)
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

// ran reports whether a finished task was neither skipped nor omitted. A loop is Succeeded even if all its items were skipped.
func ran(s *structs.Step) bool {
	return s.Phase.Completed() && (s.Kind != structs.KindLoop || s.Phase.Bad() || s.Succeeded > 0)
}

// verdict is the phase that a finished task counts as: its own, or if it never ran, what it inherited.
func verdict(s *structs.Step) structs.Phase {
	if ran(s) {
		return s.Phase
	}
	return s.Verdict
}

// fails reports whether a finished task counts as a failure. Its continueOn covers its own phase, never one that it inherited.
func fails(task *program.Call, s *structs.Step) bool {
	return verdict(s).Bad() && !excused(task, s.Phase)
}

// inherited is the verdict of the first of a task's dependencies that counts as a failure, or "".
func (tx *txn) inherited(dag *structs.Step, task *program.Call) structs.Phase {
	tasks := tx.eval().Template(dag).Tasks
	for _, position := range task.Dependencies {
		if s := tx.read(dag.ChildSeq(position)); fails(tasks[position], s) {
			return verdict(s)
		}
	}
	return ""
}

// judgeDAG returns the phase of the first bad target, or of the last if dag.failFast is false.
// It marks the DAG as cut short if a target never ran.
func (tx *txn) judgeDAG(s *structs.Step) structs.Phase {
	c := tx.eval()
	template := c.Template(s)
	takeLast := template.DAG.FailFast != nil && !*template.DAG.FailFast
	selection, _ := c.Selection(s)
	phase := structs.PhaseSucceeded
	for _, position := range selection.Targets {
		target := tx.read(s.ChildSeq(position))
		if target == nil {
			s.Cut = true
		} else if fails(template.Tasks[position], target) && (takeLast || !phase.Bad()) {
			phase = verdict(target)
		}
	}
	return phase
}
