package scheduler

import (
	"fmt"

	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// failFast halts the boundary of a step that has just failed, if its template asks for that and nothing handles the failure.
// Attempts, hooks and the rows that only group other steps never count.
func (r *run) failFast(s *structs.Step) {
	if r.wrecked() || s.Boundary == 0 || s.Role != structs.RoleChild || s.Kind == structs.KindLoop ||
		s.Kind == structs.KindStepGroup || r.peek(s.Parent).Kind == structs.KindRetry {
		return
	}
	c, boundary := r.eval(), r.peek(s.Boundary)
	template := c.Template(boundary)
	halt := structs.Halt{Mode: structs.HaltDrain, Phase: structs.PhaseFailed, Cause: s.Seq}
	switch {
	case isSet(template.FailFast):
	case template.DAG != nil && isSet(template.DAG.FailFast):
		halt.Phase = s.Phase
	default:
		return
	}
	if bound := r.haltOf(boundary); (bound != nil && bound.Mode >= halt.Mode) || handled(template, c.Call(s), s.Phase) {
		return
	}
	halt.Message = clip(fmt.Sprintf("%s failed, and failFast is enabled", c.DisplayName(s)))
	r.halt(r.step(s.Boundary), halt)
}

func isSet(flag *bool) bool { return flag != nil && *flag }

// excused reports whether a call's continueOn covers a bad phase.
func excused(call *program.Call, phase structs.Phase) bool {
	on := call.ContinueOn
	return on != nil && ((on.Failed && phase == structs.PhaseFailed) || (on.Error && phase == structs.PhaseError))
}

// handled reports whether the workflow provides for a call's bad phase: by continueOn, or by a task that can run after it.
func handled(template *program.Template, call *program.Call, phase structs.Phase) bool {
	own := lang.ResultFailed
	if phase == structs.PhaseError {
		own = lang.ResultErrored
	}
	if excused(call, phase) || call.Tested[own] || call.Tested[lang.ResultAnySucceeded] ||
		(call.Tested[lang.ResultAllFailed] && own == lang.ResultFailed) {
		return true
	}
	for _, position := range call.Dependents {
		// As in `a || b` and `!a.Succeeded`: suppose that all the other tasks do as the expression hopes.
		depends := template.Tasks[position].Depends
		if depends != nil && depends.Eval(func(o lang.Operand) bool { return o.Task != call.Name }) {
			return true
		}
	}
	return false
}
