package eval

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/structs"
)

// Finding is what a rerun learns of a finished step by working out again what it would be given.
type Finding struct {
	// Mark is MarkRestart if the step cannot be kept, and MarkReopen if only what it makes of its children has changed.
	Mark structs.Mark
	// Renewed, unless nil, is a copy of the step with the inputs or the items against which its children are to be judged.
	Renewed *structs.Step
}

var restart = Finding{Mark: structs.MarkRestart}

// Compare judges a finished step, but not its children, against the workflow as it is now. Those above it must have been renewed.
//
// A step without a fingerprint is taken as unchanged, unless the rerun has newParameters and the step may have seen one.
func (c *Context) Compare(s *structs.Step, newParameters bool) Finding {
	switch {
	case c.displaced(s):
		return restart
	case s.Kind == structs.KindStepGroup || s.Phase == structs.PhaseOmitted || (s.Fingerprint == 0 && !newParameters):
		return Finding{}
	case s.Kind == structs.KindLoop:
		return c.compareItems(s)
	}
	now := new(*s)
	if !c.callAgain(now) {
		return restart
	}
	given, sameInputs := c.given(now), structs.SameParameters(now.Inputs, s.Inputs) && sameArtifacts(now.InputArtifacts, s.InputArtifacts)
	switch {
	case s.Fingerprint != 0 && s.Fingerprint != given.fingerprint():
		return restart
	case s.Fingerprint == 0 && (s.Kind.Counts() || s.Cache != nil) && (given.parameters || !sameInputs):
		return restart
	case s.Kind.Counts() || s.Kind == structs.KindSkipped || (s.Cache != nil && s.Cache.Hit):
		return Finding{}
	}
	if s.Fingerprint != 0 && c.artifactsBasis(now) != 0 {
		now.InputArtifacts = s.InputArtifacts // the fingerprint vouches for them
	}
	var finding Finding
	if !sameInputs {
		finding.Renewed = now
	}
	if s.Kind.IsBoundary() && s.Phase == structs.PhaseSucceeded && !c.sameResults(now) {
		finding.Mark = structs.MarkReopen
	}
	return finding
}

func sameArtifacts(a, b []structs.Artifact) bool {
	return slices.EqualFunc(a, b, func(x, y structs.Artifact) bool { return contentOf(&x) == contentOf(&y) })
}

// displaced reports whether a step is an item whose loop now has another at its position, or none.
func (c *Context) displaced(s *structs.Step) bool {
	loop := c.step(s.Parent)
	if loop.Kind != structs.KindLoop || loop.Items.Count == 0 {
		return false
	}
	return s.Position >= loop.Items.Count || s.Path != loop.Path+c.ItemSuffix(loop, s.Position)
}

// compareItems judges a loop's list. One that the loop has no room for makes it start afresh.
func (c *Context) compareItems(loop *structs.Step) Finding {
	items, count, err := c.callScope(loop).items(c.Call(loop).Call)
	old := loop.Items
	switch {
	case err != nil || count == 0 || count > max(loop.Width, old.Room):
		return restart
	case items.Basis != 0 && items.Basis == old.Basis:
		return Finding{}
	case count == cmp.Or(old.Count, loop.Width) && items.Matches(old):
		return Finding{}
	case items.Basis != 0:
		return restart
	}
	now := new(*loop)
	now.Items, items.Count, items.Room = items, count, old.Room
	return Finding{Mark: structs.MarkReopen, Renewed: now}
}

// callAgain reports whether a step's call still has the outcome that it had: the same template, or skipped, or an error.
// It gives the step its inputs anew.
func (c *Context) callAgain(s *structs.Step) bool {
	call, ran := c.Call(s), s.Kind != structs.KindSkipped
	var skipped string
	var err error
	switch key := s.Template; {
	case c.isAttempt(s):
	case s.Fingerprint != 0 && c.callBasis(s) != 0:
		// Evaluating it at another moment would say nothing, so the fingerprint decides.
		if !ran {
			return true
		}
	case c.standsForLoop(s, call):
		var loop Loop
		loop, err = c.Loop(s, call)
		if err == nil && loop.Count > 0 {
			return false
		}
		skipped = loop.Skipped
	default:
		skipped, err = c.When(s, call)
		if skipped == "" && err == nil {
			key, err = c.TemplateKey(s, call)
		}
		if err == nil && key != s.Template {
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
		if sc.reads.take() == 0 && contentOf(found) != contentOf(structs.FindArtifact(s.OutputArtifacts, declared.Name)) {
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
	c.given(s)
	if s.Kind.IsBoundary() && s.Phase == structs.PhaseSucceeded {
		c.globals = &atEnd
		c.sameResults(s)
	}
	return atStart, atEnd
}

// restarting names the daemons that a retry starts again, by the Steps or DAG step that calls them and the names of the calls.
type restarting struct {
	scope   structs.Seq
	daemons []string
}

func isLost(p structs.Parameter) bool { return p.Basis == structs.BasisLost }

// Uses judges a finished step below scope, but not its children, by whether it was given the address of one of the scope's daemons.
// Of the step's inputs it renews only the bases, which is how its children learn of the address.
func (c *Context) Uses(s *structs.Step, scope structs.Seq, daemons []string) Finding {
	c.restarting = restarting{scope, daemons}
	defer func() { c.restarting = restarting{} }()
	switch {
	case c.displaced(s):
		return restart
	case s.Kind == structs.KindStepGroup || s.Phase == structs.PhaseOmitted:
		return Finding{}
	case s.Kind == structs.KindLoop:
		if items, _, err := c.callScope(s).items(c.Call(s).Call); err == nil && items.Basis == structs.BasisLost {
			return restart
		}
		return Finding{}
	}
	var finding Finding
	now := new(*s)
	if s.Kind != structs.KindSkipped && c.RenewInputs(now) == nil && slices.ContainsFunc(slices.Concat(now.Inputs, s.Inputs), isLost) {
		for i := range now.Inputs {
			if !isLost(now.Inputs[i]) && !isLost(s.Inputs[i]) {
				now.Inputs[i] = s.Inputs[i]
			}
		}
		finding.Renewed = now
	} else {
		now.Inputs = s.Inputs
	}
	now.InputArtifacts = s.InputArtifacts
	if c.given(now).lost {
		return restart
	}
	if s.Kind.IsBoundary() && s.Phase == structs.PhaseSucceeded {
		if outputs, _ := c.Outputs(now, nil); slices.ContainsFunc(outputs, isLost) {
			finding.Mark = structs.MarkReopen
		}
	}
	return finding
}
