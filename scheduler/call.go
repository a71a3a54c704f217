package scheduler

import (
	"cmp"
	"errors"
	"strings"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// newChild adds a hidden step at a position of parent's block. Its name is the parent's and then suffix.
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
		tx.abort(err.Error())
	}
	return s
}

// start turns a new step into what its call asks for, and takes it as far as it can go.
func (tx *txn) start(s *structs.Step, call *program.Call) {
	tx.name(s, call)
	skipped, err := tx.prepare(s, call)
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

// name gives a step the template of its call, as far as that is known without rendering anything.
func (tx *txn) name(s *structs.Step, call *program.Call) {
	s.Template, s.ByRef = tx.eval().StaticKey(s, call), call.TemplateRef != nil
}

// prepare makes a step a loop or an instance of its template, or returns why it is skipped.
func (tx *txn) prepare(s *structs.Step, call *program.Call) (skipped string, err error) {
	c := tx.eval()
	if call.Looped() && tx.read(s.Parent).Kind != structs.KindLoop {
		loop, err := c.Loop(s, call)
		if err == nil && loop.Skipped == "" {
			tx.openLoop(s, loop)
		}
		return loop.Skipped, err
	}
	if skipped, err := tx.chooseTemplate(s, call); skipped != "" || err != nil {
		return skipped, err
	}
	if err := limits.TemplateDepth.Check("the nesting of templates", s.Depth+1); err != nil {
		// Recursion that branches would otherwise go on to hit the limit in every branch.
		tx.halt(tx.edit(structs.TopSeq), structs.Halt{Mode: structs.HaltStop, Phase: structs.PhaseError, Message: err.Error()})
		return "", err
	}
	template := c.Template(s)
	s.WantsResult = call.WantsResult || template.Memoize != nil || template.HTTP != nil
	return "", tx.instantiate(s, c.SetInputs(s, call))
}

// chooseTemplate gives a step its template and its kind, or returns why it is skipped.
func (tx *txn) chooseTemplate(s *structs.Step, call *program.Call) (skipped string, err error) {
	c := tx.eval()
	if skipped, err := c.When(s, call); skipped != "" || err != nil {
		return skipped, err
	}
	s.Template, err = c.TemplateKey(s, call)
	if err != nil {
		return "", err
	}
	template := c.Template(s)
	s.Kind = kindOf(template)
	if template.RetryStrategy != nil {
		s.Kind = structs.KindRetry
	}
	return "", nil
}

// tryCall sets up a step that is never stored, and notes in its group if the call has a reference with no value.
func (tx *txn) tryCall(group *structs.Step, call *program.Call) {
	s := &structs.Step{
		Workflow: group.Workflow, Seq: group.ChildSeq(call.Position), Parent: group.Seq, Position: call.Position,
		Boundary: group.Boundary, Path: group.Path + "." + call.Name,
	}
	if call.Looped() {
		_, err := tx.eval().Loop(s, call)
		blameGroup(group, call, err)
		return
	}
	skipped, err := tx.chooseTemplate(s, call)
	if skipped == "" && err == nil {
		err = tx.eval().SetInputs(s, call)
	}
	blameGroup(group, call, err)
}

// blameGroup makes an unresolved reference the problem of a step's group, as Argo does. It leaves other errors alone.
func blameGroup(group *structs.Step, call *program.Call, err error) {
	if isUnresolved(err) {
		group.Problem = planning.Clip(call.Name + ": " + err.Error())
	}
}

func isUnresolved(err error) bool {
	_, is := errors.AsType[*eval.ReferenceError](err)
	return is
}

// instantiate readies a step for admission, unless setting its inputs failed.
func (tx *txn) instantiate(s *structs.Step, inputs error) error {
	if inputs != nil {
		return inputs
	}
	s.HTTP = tx.eval().Template(s).HTTP != nil
	name, err := tx.eval().ChosenDisplayName(s)
	if err == nil {
		s.DisplayName, s.Stage = cmp.Or(name, s.DisplayName), structs.StageAdmitting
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

// skip ends a step that never ran.
func (tx *txn) skip(s *structs.Step, phase structs.Phase, message string) {
	s.Kind, s.Inputs, s.InputArtifacts, s.Members = structs.KindSkipped, nil, nil, nil
	tx.reveal(s)
	tx.finish(s, phase, message)
}

// discard takes back a hidden step, as if it had never been called.
func (tx *txn) discard(s *structs.Step) {
	tx.release(s)
	tx.remove(s)
	forgetAttempt(tx.leave(s), s)
}

// forgetAttempt makes the attempt before s the latest, if s is one.
func forgetAttempt(parent, s *structs.Step) {
	if s.Role == structs.RoleChild && parent.Kind == structs.KindRetry {
		parent.First, parent.Width = s.Previous, min(s.Position, 1)
		parent.SetAttempts(s.Position)
	}
}
