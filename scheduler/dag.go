package scheduler

import (
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// advanceDAG goes over the tasks once, starting those that are ready. After that, each task that ends
// considers only its own dependents.
func (r *run) advanceDAG(s *structs.Step) {
	if s.Open > 0 && r.haltOf(s) != nil {
		return
	}
	for s.Next < s.Width {
		s.Next++
		r.consider(s, s.Next-1)
		if r.pause(s, s.Next < s.Width) {
			return
		}
	}
	if s.Open > 0 {
		return
	}
	verdict := r.judgeDAG(s)
	switch {
	case r.endedByHalt(s):
	case verdict.Bad():
		r.finish(s, verdict, "")
	default:
		r.succeed(s)
	}
}

// notifyDependents considers the tasks that depend on a finished one, and reports whether that is done.
func (r *run) notifyDependents(s *structs.Step) bool {
	if s.Role != structs.RoleChild || s.Parent != s.Boundary || s.Kind == structs.KindStepGroup || s.Kind == structs.KindTop {
		return true
	}
	dag := r.step(s.Parent)
	if r.haltOf(dag) != nil {
		return true
	}
	// The DAG's own round has yet to reach the tasks from Next on.
	dependents := r.eval().Template(dag).Tasks[s.Position].Dependents
	more := func() bool { return s.Notified < len(dependents) && dependents[s.Notified] < dag.Next }
	if r.notifying && more() {
		r.later(s.Seq) // a long chain of tasks that end at once must not become one unbounded recursion
		return false
	}
	defer func(outer bool) { r.notifying = outer }(r.notifying)
	r.notifying = true
	for more() {
		s.Notified++
		r.consider(dag, dependents[s.Notified-1])
		if r.pause(s, more()) {
			return false
		}
	}
	return true
}

// consider starts or omits a task if all its dependencies are done. Under a halt it only omits.
func (r *run) consider(dag *structs.Step, position int) {
	c := r.eval()
	task, seq := c.Template(dag).Tasks[position], dag.First+structs.Seq(position)
	existing := r.peek(seq)
	if selection, _ := c.Selection(dag); !selection.Runs[position] || (existing != nil && existing.Stage != structs.StageBlocked) {
		return
	}
	row := func() *structs.Step {
		if existing != nil {
			return r.step(seq)
		}
		return r.newChild(dag, position, "."+task.Name)
	}

	// A blocked row remembers how many dependencies are done, so a wide join is not scanned again for each of them.
	done := 0
	if existing != nil {
		done = existing.Next
	}
	for done < len(task.Dependencies) && isDone(r.peek(dag.First+structs.Seq(task.Dependencies[done]))) {
		done++
	}
	halted := r.haltOf(dag) != nil
	switch {
	case done < len(task.Dependencies):
		if done > 0 && !halted {
			row().Next = done
		}
	case !r.dependsHolds(dag, task):
		s := row()
		s.Next, s.Verdict = 0, r.inherited(dag, task)
		r.name(s, task)
		r.skip(s, structs.PhaseOmitted, "omitted: depends condition not met")
		r.visit(s)
	case !halted:
		s := row()
		s.Next, s.Verdict = 0, r.inherited(dag, task)
		r.start(s, task)
	}
}

func isDone(s *structs.Step) bool { return s != nil && s.Done() }

func (r *run) dependsHolds(dag *structs.Step, task *program.Call) bool {
	template := r.eval().Template(dag)
	holds := func(call *program.Call, result lang.Result) bool {
		return hasResult(call, r.peek(dag.First+structs.Seq(call.Position)), result)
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
func (r *run) inherited(dag *structs.Step, task *program.Call) structs.Phase {
	tasks := r.eval().Template(dag).Tasks
	for _, position := range task.Dependencies {
		if s := r.peek(dag.First + structs.Seq(position)); fails(tasks[position], s) {
			return verdict(s)
		}
	}
	return ""
}

// judgeDAG returns the phase of the first bad target, or of the last if dag.failFast is false.
// It marks the DAG as cut short if a target never ran.
func (r *run) judgeDAG(s *structs.Step) structs.Phase {
	c := r.eval()
	template := c.Template(s)
	takeLast := template.DAG.FailFast != nil && !*template.DAG.FailFast
	selection, _ := c.Selection(s)
	phase := structs.PhaseSucceeded
	for _, position := range selection.Targets {
		target := r.peek(s.First + structs.Seq(position))
		if target == nil {
			s.Cut = true
		} else if fails(template.Tasks[position], target) && (takeLast || !phase.Bad()) {
			phase = verdict(target)
		}
	}
	return phase
}
