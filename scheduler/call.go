package scheduler

import (
	"cmp"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// A call is a place in the spec that runs a template: a step of a group, a DAG task, a hook or the entrypoint.
// This file turns calls into steps.

// newChild adds a hidden step at a position among a parent's children. Its name is the parent's followed by suffix.
func (tx *txn) newChild(parent *structs.Step, position int, suffix string) *structs.Step {
	parent.Open++
	return tx.newStep(parent, structs.RoleChild, parent.ChildSeq(position), position, suffix)
}

func (tx *txn) newStep(parent *structs.Step, role structs.Role, seq structs.Seq, position int, suffix string) *structs.Step {
	s := &structs.Step{
		Seq: seq, Parent: parent.Seq, Position: position, Boundary: parent.Boundary, Depth: parent.Depth,
		Kind: structs.KindSkipped, Role: role, Path: parent.Path + suffix,
		Stage: structs.StageBlocked, Hidden: true, Phase: structs.PhasePending,
	}
	// A step's children lie inside it, but its hooks lie beside it.
	if role == structs.RoleChild && parent.Kind.IsBoundary() {
		s.Boundary, s.Depth = parent.Seq, parent.Depth+1
	}
	if s.Boundary != 0 {
		s.DisplayName = s.Path[len(tx.read(s.Boundary).Path):]
		if _, name, dotted := strings.Cut(s.DisplayName, "."); dotted {
			s.DisplayName = name
		}
	}
	tx.add(s)
	if err := limits.WorkflowSteps.Check("the workflow", tx.header.Steps); err != nil {
		tx.haltWithError(tx.top(), structs.HaltTerminate, err)
	}
	return s
}

// start turns a new step into what its call asks for, and takes it as far as it can go.
func (tx *txn) start(s *structs.Step, call *program.Call) {
	tx.guessTemplate(s, call)
	skipped, err := tx.setUp(s, call)
	switch {
	case isUnresolved(err) && s.Role == structs.RoleChild && tx.read(s.Parent).Kind == structs.KindStepGroup:
		blameGroup(tx.edit(s.Parent), call, err)
		tx.discard(s)
		return
	case err != nil:
		tx.skip(s, structs.PhaseError, err.Error())
	case skipped != "":
		tx.skip(s, structs.PhaseSkipped, skipped)
	}
	tx.visit(s)
}

// guessTemplate names a step's template as far as that is known without rendering, so that even a skipped step shows one.
func (tx *txn) guessTemplate(s *structs.Step, call *program.Call) {
	s.Template, s.ByRef = tx.eval().StaticKey(s, call), call.TemplateRef != nil
}

// setUp makes a step a loop or an instance of its template, or returns why it is skipped.
func (tx *txn) setUp(s *structs.Step, call *program.Call) (skipped string, err error) {
	if call.Looped() && tx.read(s.Parent).Kind != structs.KindLoop {
		loop, err := tx.eval().Loop(s, call)
		if err == nil && loop.Skipped == "" {
			tx.openLoop(s, loop)
		}
		return loop.Skipped, err
	}
	if skipped, err := tx.chooseTemplate(s, call); skipped != "" || err != nil {
		return skipped, err
	}
	if err := limits.TemplateDepth.Check("the nesting of templates", s.Depth+1); err != nil {
		// Stop the whole workflow, or a recursion that branches would go on to hit the limit in every branch.
		tx.haltWithError(tx.top(), structs.HaltStop, err)
		return "", err
	}
	template := tx.eval().Template(s)
	s.WantsResult = call.WantsResult || template.Memoize != nil || template.HTTP != nil
	if err := tx.eval().SetInputs(s, call); err != nil {
		return "", err
	}
	return "", tx.makeReady(s)
}

// chooseTemplate gives a step its template and its kind, or returns why it is skipped.
func (tx *txn) chooseTemplate(s *structs.Step, call *program.Call) (skipped string, err error) {
	if skipped, err := tx.eval().When(s, call); skipped != "" || err != nil {
		return skipped, err
	}
	if s.Template, err = tx.eval().TemplateKey(s, call); err != nil {
		return "", err
	}
	template := tx.eval().Template(s)
	s.Kind = kindOf(template)
	if template.RetryStrategy != nil {
		s.Kind = structs.KindRetry
	}
	return "", nil
}

// makeReady moves a step that has its template and its inputs on to StageAdmitting.
func (tx *txn) makeReady(s *structs.Step) error {
	s.HTTP = tx.eval().Template(s).HTTP != nil
	name, err := tx.eval().ChosenDisplayName(s)
	if err == nil {
		s.DisplayName = cmp.Or(name, s.DisplayName)
		s.Stage = structs.StageAdmitting
	}
	return err
}

func kindOf(template *program.Template) structs.StepKind {
	switch body := template.Body(); body {
	case spec.BodySteps:
		return structs.KindSteps
	case spec.BodyDAG:
		return structs.KindDAG
	case spec.BodyContainer, spec.BodyScript, spec.BodyContainerSet, spec.BodyHTTP:
		return structs.KindPod
	case spec.BodySuspend:
		return structs.KindSuspend
	default:
		panic("validation let through a template of type " + body)
	}
}

// continuesOn reports whether a call's continueOn covers a bad phase.
func continuesOn(call *program.Call, phase structs.Phase) bool {
	on := call.ContinueOn
	return on != nil && ((on.Failed && phase == structs.PhaseFailed) || (on.Error && phase == structs.PhaseError))
}

// skip ends a step that never ran.
func (tx *txn) skip(s *structs.Step, phase structs.Phase, message string) {
	s.Kind, s.Inputs, s.InputArtifacts, s.Members = structs.KindSkipped, nil, nil, nil
	tx.reveal(s)
	tx.finish(s, phase, message)
}

// discard removes a hidden step, as if it had never been called.
func (tx *txn) discard(s *structs.Step) {
	tx.release(s)
	tx.remove(s)
	forgetAttempt(tx.leaveParent(s), s)
}
