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

// This file is failFast and failFastStrategy: it finds the templates that a failure is certain to fail, and halts those that ask for it.

// failFast follows a step's failure upwards for as long as it is certain to fail the template around it, and halts
// each of those templates that asks for that. Attempts, hooks and step groups never count, nor does a step that was
// cut short by a halt from above. A loop in a DAG does count, since `depends` can ask about it as a whole.
func (tx *txn) failFast(failed *structs.Step) {
	if tx.ignoresSpec() || failed.Hidden || failed.Kind == structs.KindStepGroup || (failed.Cut && failed.Halt == nil) {
		return
	}
	// phases are those that s may end with.
	s, phases := failed, []structs.Phase{failed.Phase}
	for s.Boundary != 0 && s.Role == structs.RoleChild && !tx.isAttempt(s) {
		boundary, call := tx.edit(s.Boundary), tx.eval().Call(s)
		if slices.ContainsFunc(phases, func(phase structs.Phase) bool { return tx.isHandled(boundary, call, s, phase) }) {
			return
		}
		halt := tx.failFastHalt(boundary, failed, s == failed)
		if current := tx.haltOf(boundary); halt != nil && (current == nil || current.Mode < halt.Mode) {
			tx.halt(boundary, *halt)
		}
		if boundary.Failing != 0 || (halt == nil && boundary.Kind == structs.KindDAG && !tx.reachesTarget(boundary, call)) {
			return
		}
		boundary.Failing = cmp.Or(failed.Failing, failed.Seq)
		s, phases = boundary, []structs.Phase{structs.PhaseFailed}
		if s.Kind == structs.KindDAG {
			phases = append(phases, structs.PhaseError)
		}
	}
}

// failFastHalt returns the halt that a failure puts on a template around it, or nil. Plain failFast reacts only to
// the template's own steps, as in Argo. A strategy that stops work does not wait for a nested template to close.
func (tx *txn) failFastHalt(boundary, failed *structs.Step, ownStep bool) *structs.Halt {
	template := tx.eval().Template(boundary)
	halt := &structs.Halt{Mode: structs.HaltDrain, Phase: structs.PhaseFailed, Cause: failed.Seq}
	if template.DAG != nil && !isSet(template.FailFast) {
		halt.Phase = failed.Phase
	}
	because := "failFast is enabled"
	switch strategy := tx.eval().Program.Strategy(template, tx.Draft.Spec(tx.header.ID).Annotations); {
	case strategy == spec.FailFastStop:
		halt.Mode, because = structs.HaltStop, "failFastStrategy is Stop"
	case strategy == spec.FailFastTerminate:
		halt.Mode, because = structs.HaltAbort, "failFastStrategy is Terminate"
	case !ownStep || (!isSet(template.FailFast) && (template.DAG == nil || !isSet(template.DAG.FailFast))):
		return nil
	}
	halt.Message = planning.Clip(fmt.Sprintf("%s failed, and %s", tx.header.DisplayName(failed), because))
	return halt
}

func isSet(flag *bool) bool { return flag != nil && *flag }

// reachesTarget reports whether a task's unhandled failure is sure to reach a target, by way of tasks that are omitted because of it.
func (tx *txn) reachesTarget(dag *structs.Step, failed *program.Call) bool {
	template := tx.eval().Template(dag)
	selection, _ := tx.eval().Selection(dag)
	seen := map[int]bool{}
	for stack := []*program.Call{failed}; len(stack) > 0; {
		call := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		tx.Work += planning.ReadWork
		if slices.Contains(selection.Targets, call.Position) {
			return true
		}
		for _, position := range call.Dependents {
			task := template.Tasks[position]
			if !seen[position] && selection.Runs[position] && len(task.Tested) == 0 && !tx.isHandled(dag, task, nil, structs.PhaseOmitted) {
				seen[position] = true
				stack = append(stack, task)
			}
		}
	}
	return false
}

// isHandled reports whether the workflow provides for a call's bad phase: by continueOn, or by a task that can run after it.
// s is the call's step or one of its items, or nil if it has no step yet.
func (tx *txn) isHandled(boundary *structs.Step, call *program.Call, s *structs.Step, phase structs.Phase) bool {
	own := lang.ResultFailed
	if phase == structs.PhaseError {
		own = lang.ResultErrored
	}
	// A result about all the items of a loop may still come true until the loop has ended.
	mayHold := func(result lang.Result) bool {
		return call.Tested[result] && (s == nil || s.Kind != structs.KindLoop || hasResult(call, s, result))
	}
	if continuesOn(call, phase) || call.Tested[own] || mayHold(lang.ResultAnySucceeded) || (mayHold(lang.ResultAllFailed) && own == lang.ResultFailed) {
		return true
	}
	// A dependent may run anyway, as with `a || b` or `!a.Succeeded`. Operands of unfinished tasks count as true.
	template := tx.eval().Template(boundary)
	mayBeTrue := func(o lang.Operand) bool {
		other := template.Call(o.Task)
		if other == call {
			return false
		}
		step := tx.read(boundary.ChildSeq(other.Position))
		return step == nil || !step.Phase.Finished() || hasResult(other, step, o.Result)
	}
	return slices.ContainsFunc(call.Dependents, func(position int) bool {
		depends := template.Tasks[position].Depends
		return depends != nil && depends.Eval(mayBeTrue)
	})
}
