package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// failFast follows a step's failure upwards for as long as it is certain to fail the template around it, and halts
// each of those that asks for that. Attempts, hooks and step groups never count, nor does a step that
// another's halt has cut short. A loop in a DAG does, since `depends` can ask about it as a whole.
func (tx *txn) failFast(failed *structs.Step) {
	if tx.ignoresSpec() || failed.Hidden || failed.Kind == structs.KindStepGroup || (failed.Cut && failed.Halt == nil) {
		return
	}
	c := tx.eval()
	for s, phases := failed, []structs.Phase{failed.Phase}; s.Boundary != 0 && s.Role == structs.RoleChild && !tx.isAttempt(s); {
		boundary, call := tx.edit(s.Boundary), c.Call(s)
		if slices.ContainsFunc(phases, func(phase structs.Phase) bool { return tx.handled(boundary, call, s, phase) }) {
			return
		}
		halt := tx.failFastHalt(boundary, failed, s == failed)
		if bound := tx.haltOf(boundary); halt != nil && (bound == nil || bound.Mode < halt.Mode) {
			tx.halt(boundary, *halt)
		}
		if boundary.Failing != 0 || (halt == nil && boundary.Kind == structs.KindDAG && !tx.failsTarget(boundary, call)) {
			return
		}
		boundary.Failing = cmp.Or(failed.Failing, failed.Seq)
		s, phases = boundary, []structs.Phase{structs.PhaseFailed}
		if s.Kind == structs.KindDAG {
			phases = append(phases, structs.PhaseError)
		}
	}
}

// failFastHalt returns what a failure does to a template around it, or nil. Plain failFast looks only at
// the template's own steps, as in Argo; a strategy that stops work does not wait for a nested template to close.
func (tx *txn) failFastHalt(boundary, failed *structs.Step, direct bool) *structs.Halt {
	c := tx.eval()
	template := c.Template(boundary)
	halt := &structs.Halt{Mode: structs.HaltDrain, Phase: structs.PhaseFailed, Cause: failed.Seq}
	if template.DAG != nil && !isSet(template.FailFast) {
		halt.Phase = failed.Phase
	}
	because := "failFast is enabled"
	switch strategy := c.Program.Strategy(template, tx.Draft.Spec(tx.header.ID).Annotations); {
	case strategy == spec.FailFastStop:
		halt.Mode, because = structs.HaltStop, "failFastStrategy is Stop"
	case strategy == spec.FailFastTerminate:
		halt.Mode, because = structs.HaltAbort, "failFastStrategy is Terminate"
	case !direct || (!isSet(template.FailFast) && (template.DAG == nil || !isSet(template.DAG.FailFast))):
		return nil
	}
	halt.Message = planning.Clip(fmt.Sprintf("%s failed, and %s", c.Header.DisplayName(failed), because))
	return halt
}

// failsTarget reports whether a task's unhandled failure is sure to reach a target, through tasks that it has omitted.
func (tx *txn) failsTarget(dag *structs.Step, failed *program.Call) bool {
	template := tx.eval().Template(dag)
	selection, _ := tx.eval().Selection(dag)
	seen := map[int]bool{}
	for next := []*program.Call{failed}; len(next) > 0; {
		call := next[len(next)-1]
		next, tx.Work = next[:len(next)-1], tx.Work+planning.ReadWork
		if slices.Contains(selection.Targets, call.Position) {
			return true
		}
		for _, position := range call.Dependents {
			task := template.Tasks[position]
			if !seen[position] && selection.Runs[position] && len(task.Tested) == 0 && !tx.handled(dag, task, nil, structs.PhaseOmitted) {
				seen[position], next = true, append(next, task)
			}
		}
	}
	return false
}

func isSet(flag *bool) bool { return flag != nil && *flag }

// excused reports whether a call's continueOn covers a bad phase.
func excused(call *program.Call, phase structs.Phase) bool {
	on := call.ContinueOn
	return on != nil && ((on.Failed && phase == structs.PhaseFailed) || (on.Error && phase == structs.PhaseError))
}

// handled reports whether the workflow provides for a call's bad phase: by continueOn, or by a task that can run after it.
// s is the call's step or one of its items, or nil if it has none yet.
func (tx *txn) handled(boundary *structs.Step, call *program.Call, s *structs.Step, phase structs.Phase) bool {
	own := lang.ResultFailed
	if phase == structs.PhaseError {
		own = lang.ResultErrored
	}
	// What the items come to together is open until their loop has ended.
	mayHold := func(result lang.Result) bool {
		return call.Tested[result] && (s == nil || s.Kind != structs.KindLoop || hasResult(call, s, result))
	}
	if excused(call, phase) || call.Tested[own] || mayHold(lang.ResultAnySucceeded) || (mayHold(lang.ResultAllFailed) && own == lang.ResultFailed) {
		return true
	}
	template := tx.eval().Template(boundary)
	// As in `a || b` and `!a.Succeeded`: suppose that the tasks yet to end do as the expression hopes.
	hoped := func(o lang.Operand) bool {
		other := template.Call(o.Task)
		if other == call {
			return false
		}
		ended := tx.read(boundary.ChildSeq(other.Position))
		return ended == nil || !ended.Phase.Finished() || hasResult(other, ended, o.Result)
	}
	return slices.ContainsFunc(call.Dependents, func(position int) bool {
		depends := template.Tasks[position].Depends
		return depends != nil && depends.Eval(hoped)
	})
}
