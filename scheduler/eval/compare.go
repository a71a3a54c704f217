package eval

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// A manual retry keeps a successful step only if running it now would give it the same inputs. This file evaluates finished steps
// again to find that out: Compare for new parameters, GlobalsRead for outputs that are reset, and CheckDaemonUse for restarted daemons.

// Finding says whether a rerun may keep a finished step. It comes from working out again what the step would be given.
type Finding struct {
	// Mark is MarkRestart if the step must run again. It is MarkReopen if only the step's items, targets or outputs have changed.
	Mark structs.Mark
	// Renewed, if set, is a copy of the step with its new inputs or items. Its children are compared against those.
	Renewed *structs.Step
}

var mustRestart = Finding{Mark: structs.MarkRestart}

// Compare checks a finished step, but not its children, against the workflow as it is now.
// The caller must have stored the Renewed copies of the step's ancestors.
//
// A step without a fingerprint counts as unchanged, unless the rerun has newParameters and the step may have read one.
func (c *Context) Compare(s *structs.Step, newParameters bool) Finding {
	switch {
	case c.itemChanged(s):
		return mustRestart
	case s.Kind == structs.KindStepGroup || s.Phase == structs.PhaseOmitted || (s.Fingerprint == 0 && !newParameters):
		return Finding{}
	case s.Kind == structs.KindLoop:
		return c.compareItems(s)
	}
	current := new(*s)
	if same := c.reevaluateCall(current); !same {
		return mustRestart
	}
	given := c.hashGiven(current)
	sameInputs := structs.SameParameters(current.Inputs, s.Inputs) && c.sameArtifacts(current.InputArtifacts, s.InputArtifacts)
	switch {
	case s.Fingerprint != 0 && s.Fingerprint != given.fingerprint():
		return mustRestart
	case s.Fingerprint == 0 && (s.Kind.CountsAsTask() || s.Cache != nil) && (given.readsParameters || !sameInputs):
		return mustRestart
	case s.Kind.CountsAsTask() || s.Kind == structs.KindSkipped || (s.Cache != nil && s.Cache.Hit):
		return Finding{}
	}
	if s.Fingerprint != 0 && c.artifactsBasis(current) != 0 {
		current.InputArtifacts = s.InputArtifacts // The fingerprint has shown that they are the same.
	}
	var finding Finding
	if !sameInputs {
		finding.Renewed = current
	}
	if s.Kind.IsBoundary() && s.Phase == structs.PhaseSucceeded && !c.sameResults(current) {
		finding.Mark = structs.MarkReopen
	}
	return finding
}

// sameArtifacts compares a step's input artifacts with its old ones, which in format 1 hold even large raw data themselves.
func (c *Context) sameArtifacts(current, old []structs.Artifact) bool {
	return slices.EqualFunc(current, old, func(x, y structs.Artifact) bool { return contentOf(&x) == contentOf(new(c.storedInput(y))) })
}

// itemChanged reports whether a step is an item whose loop now has another at its position, or none.
func (c *Context) itemChanged(s *structs.Step) bool {
	loop := c.step(s.Parent)
	if loop.Kind != structs.KindLoop || loop.Items.Count == 0 {
		return false
	}
	return s.Position >= loop.Items.Count || s.Path != loop.Path+c.ItemSuffix(loop, s.Position)
}

// compareItems checks a loop's list. The loop restarts if the new list is longer than the room that it has reserved.
func (c *Context) compareItems(loop *structs.Step) Finding {
	items, count, err := c.callScope(loop).items(c.Call(loop).Call)
	old := loop.Items
	switch {
	case err != nil || count == 0 || count > max(loop.Width, old.Room):
		return mustRestart
	case items.Basis != 0 && items.Basis == old.Basis, count == cmp.Or(old.Count, loop.Width) && items.Matches(old):
		return Finding{}
	case items.Basis != 0:
		return mustRestart
	}
	current := new(*loop)
	items.Count, items.Room = count, old.Room
	current.Items = items
	return Finding{Mark: structs.MarkReopen, Renewed: current}
}

// reevaluateCall gives a step its inputs anew, and reports whether its call still has the same outcome:
// the same template, a skip, or an error.
func (c *Context) reevaluateCall(s *structs.Step) bool {
	call := c.Call(s)
	ran := s.Kind != structs.KindSkipped
	// Evaluating a call that varies between runs would say nothing about this one, so there the fingerprint decides.
	varies := !c.isAttempt(s) && s.Fingerprint != 0 && c.callBasis(s) != 0
	if varies && !ran {
		return true
	}
	var skipped string
	var err error
	if !varies && !c.isAttempt(s) {
		var changed bool
		skipped, changed, err = c.chooseAgain(s, call)
		if changed {
			return false
		}
	}
	if err == nil && skipped != "" {
		return s.Phase == structs.PhaseSkipped
	}
	if err == nil {
		err = c.RenewInputs(s)
	}
	if err != nil {
		return !ran && s.Phase == structs.PhaseError
	}
	return ran
}

// chooseAgain evaluates a call's loop, condition and template again. It returns why the call is skipped, if it is,
// and whether the call would run something other than what the step ran.
func (c *Context) chooseAgain(s *structs.Step, call *program.Call) (skipped string, changed bool, err error) {
	if c.isWholeLoop(s, call) {
		loop, err := c.Loop(s, call)
		return loop.Skipped, loop.Count > 0, err
	}
	skipped, err = c.When(s, call)
	if skipped != "" || err != nil {
		return skipped, false, err
	}
	key, err := c.TemplateKey(s, call)
	return "", err == nil && key != s.Template, err
}

// RenewInputs works out a finished step's inputs again, since the workflow's parameters, its name or a daemon's address may have changed.
func (c *Context) RenewInputs(s *structs.Step) (err error) {
	old := *s
	if c.isAttempt(s) {
		err = c.InheritInputs(s, c.step(s.Parent))
	} else {
		err = c.SetInputs(s, c.Call(s))
	}
	if err != nil {
		return err
	}
	// A value that depends on the moment would always differ, so the step keeps its old one if it was made the same way.
	structs.KeepMoments(s.Inputs, old.Inputs)
	if c.artifactsBasis(s).OfMoment() && c.Fingerprint(s) == old.Fingerprint {
		s.InputArtifacts = old.InputArtifacts
	}
	return nil
}

// sameResults reports whether a Steps or DAG step that succeeded would choose the same targets and give the same outputs.
func (c *Context) sameResults(s *structs.Step) bool {
	if s.Kind == structs.KindDAG {
		if targets, err := c.Targets(s); err != nil || targets != s.Targets {
			return false
		}
	}
	sc := c.bodyScope(s)
	for _, declared := range c.Template(s).Outputs.Artifacts {
		found, _ := sc.artifact(&declared, s)
		basis := sc.reads.takeBasis()
		if basis == 0 && contentOf(found) != contentOf(structs.FindArtifact(s.OutputArtifacts, declared.Name)) {
			return false
		}
	}
	outputs, err := c.Outputs(s, nil)
	return err == nil && structs.SameParameters(outputs, s.Outputs)
}

// GlobalsRead names the global outputs that a finished step read as it began, and those that a Steps or DAG step read for its outputs.
// It finds them by evaluating the step again, and discards the values.
func (c *Context) GlobalsRead(s *structs.Step) (atStart, atEnd []*structs.Global) {
	defer func() { c.globals = nil }()
	c.globals = &atStart
	switch {
	case s.Kind == structs.KindStepGroup || s.Phase == structs.PhaseOmitted:
		return nil, nil
	case s.Kind == structs.KindLoop:
		_, _, _ = c.callScope(s).items(c.Call(s).Call)
	case s.Kind != structs.KindSkipped:
		_ = c.RenewInputs(new(*s))
	}
	c.hashGiven(s)
	if s.Kind.IsBoundary() && s.Phase == structs.PhaseSucceeded {
		c.globals = &atEnd
		c.sameResults(s)
	}
	return atStart, atEnd
}

// restartedDaemons names the daemons that a retry starts again, by the Steps or DAG step that calls them and the names of the calls.
type restartedDaemons struct {
	scope   structs.Seq
	daemons []string
}

func hasLostAddress(p structs.Parameter) bool { return p.Basis == structs.BasisLost }

// CheckDaemonUse checks whether a finished step below scope was given the address of one of the scope's daemons, which are about to restart.
// It does not check the step's children. It renews only those inputs that hold such an address, so that checking the children finds it.
func (c *Context) CheckDaemonUse(s *structs.Step, scope structs.Seq, daemons []string) Finding {
	c.restarting = restartedDaemons{scope, daemons}
	defer func() { c.restarting = restartedDaemons{} }()
	switch {
	case c.itemChanged(s):
		return mustRestart
	case s.Kind == structs.KindStepGroup || s.Phase == structs.PhaseOmitted:
		return Finding{}
	case s.Kind == structs.KindLoop:
		if items, _, err := c.callScope(s).items(c.Call(s).Call); err == nil && items.Basis == structs.BasisLost {
			return mustRestart
		}
		return Finding{}
	}
	var finding Finding
	current := new(*s)
	renewed := false
	if s.Kind != structs.KindSkipped {
		renewed = c.RenewInputs(current) == nil
	}
	if renewed && slices.ContainsFunc(slices.Concat(current.Inputs, s.Inputs), hasLostAddress) {
		for i := range current.Inputs {
			if !hasLostAddress(current.Inputs[i]) && !hasLostAddress(s.Inputs[i]) {
				current.Inputs[i] = s.Inputs[i]
			}
		}
		finding.Renewed = current
	} else {
		current.Inputs = s.Inputs
	}
	current.InputArtifacts = s.InputArtifacts
	if c.hashGiven(current).readsLostAddress {
		return mustRestart
	}
	if s.Kind.IsBoundary() && s.Phase == structs.PhaseSucceeded {
		if outputs, _ := c.Outputs(current, nil); slices.ContainsFunc(outputs, hasLostAddress) {
			finding.Mark = structs.MarkReopen
		}
	}
	return finding
}
