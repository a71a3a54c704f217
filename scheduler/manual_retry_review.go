package scheduler

import (
	"slices"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// A rerun keeps a finished step if it would be given what it was given before, and nothing that it depends on runs again.
// This file marks the steps whose inputs change, and those that used a restarted daemon or a withdrawn global output.
// fixFates then extends the rerun to the steps that depend on a marked one.

// fingerprint records what a step that ends was given. A task that got a node has done so then.
func (tx *txn) fingerprint(s *structs.Step) {
	switch {
	case s.Kind == structs.KindTop || s.Kind == structs.KindStepGroup || s.Phase == structs.PhaseOmitted:
	case s.Allocation != 0 || (s.Kind.Counts() && s.Cut) || tx.ignoresSpec():
	default:
		s.Fingerprint = tx.eval().Fingerprint(s)
	}
}

// decide marks the steps below a reopened one that cannot be kept, fixes its children's fates, and reports whether that is done.
func (tx *txn) decide(s *structs.Step) bool {
	reset := s.Reset
	if reset.Deciding == structs.DecidingChanges {
		compare := func(below *structs.Step) eval.Finding {
			return tx.eval().Compare(below, s.Review&structs.ReviewParameters != 0)
		}
		if !tx.review(s, compare) {
			return false
		}
		reset.Deciding = structs.DecidingReaders
	}
	for reset.Deciding == structs.DecidingReaders {
		if tx.hasGlobals() && !tx.review(s, tx.staleReaders(s)) {
			return false
		}
		if !reset.WalkAgain {
			reset.Deciding = structs.DecidingGlobals
		}
		reset.WalkAgain = false
	}
	if reset.Deciding == structs.DecidingGlobals {
		if !tx.withdrawAhead(s) {
			return false
		}
		s.Review, reset.Deciding = 0, 0
	}
	if reset.Fates == nil {
		reset.Fates = tx.fixFates(s)
	}
	// A daemon's users run again, and in a DAG that may call for further daemons.
	for reset.Deciding == structs.DecidingDaemons {
		if reset.Walk == 0 {
			more := tx.neededDaemons(s)
			if len(more) == 0 {
				reset.Deciding = 0
				break
			}
			reset.Daemons = slices.Concat(reset.Daemons, more)
		}
		if !tx.walk(s, func(below *structs.Step) turn { return tx.checkUse(s, below) }) {
			return false
		}
		reset.Fates = tx.fixFates(s)
	}
	return true
}

// review marks steps by what judge finds, and reports whether that is done. Unless the rerun asks about every step,
// it looks only at the steps that are reopened anyway, and at all within the step groups and loops among them.
func (tx *txn) review(top *structs.Step, judge func(*structs.Step) eval.Finding) bool {
	fateOf := tx.forecast()
	return top.Review == 0 || tx.walk(top, func(s *structs.Step) turn {
		subject := s // a hook is reviewed whenever the step it belongs to is
		if s.Role != structs.RoleChild {
			subject = tx.read(s.Parent)
		}
		asked := top.Review&structs.ReviewAll != 0 || tx.inGroupOrLoop(subject) || fateOf(s) == structs.FateReopen
		if !asked || s.Mark == structs.MarkRestart {
			return passOver
		}
		finding := judge(s)
		tx.actOn(finding, structs.TopSeq, s)
		if finding.Mark == structs.MarkRestart {
			return passOver
		}
		return enter
	})
}

func (tx *txn) inGroupOrLoop(s *structs.Step) bool {
	for s.Parent != 0 {
		s = tx.read(s.Parent)
		if s.Kind == structs.KindStepGroup || s.Kind == structs.KindLoop {
			return true
		}
	}
	return false
}

// checkUse marks a step below scope if it was given the address of a daemon that starts again: what it did there is gone.
func (tx *txn) checkUse(scope, s *structs.Step) turn {
	erased := s.Parent == scope.Seq && scope.Reset.Fates[s.Position] == structs.FateErase
	if erased || s.Mark == structs.MarkRestart || (s.Boundary == scope.Seq && s.Kind != structs.KindLoop && tx.runsDaemon(s)) {
		return passOver
	}
	finding := tx.eval().Uses(s, scope.Seq, scope.Reset.Daemons)
	tx.actOn(finding, scope.Seq, s)
	// Only an inline template sees more of its caller than its inputs.
	if finding.Mark == structs.MarkRestart || (s.Kind.IsBoundary() && finding.Renewed == nil && !program.IsInline(s.Template)) {
		return passOver
	}
	return enter
}

func (tx *txn) actOn(finding eval.Finding, root structs.Seq, s *structs.Step) {
	if now := finding.Renewed; now != nil {
		s = tx.edit(s.Seq)
		s.Inputs, s.InputArtifacts, s.Items = now.Inputs, now.InputArtifacts, now.Items
	}
	if finding.Mark != 0 {
		tx.markBelow(root, s, finding.Mark)
	}
}

// turn is where a walk goes after a step.
type turn uint8

const (
	enter turn = iota
	passOver
	// stay ends the walk for now. The next one begins at the same step.
	stay
)

// walk visits the steps below one that is being reset, parents first, and reports whether it has reached the end.
// It visits a step's hooks after its children, even if the children were skipped. It does not visit earlier attempts.
// Its place is kept in the step, so it may take many plans.
func (tx *txn) walk(root *structs.Step, visit func(*structs.Step) turn) bool {
	s := tx.childFrom(root, root.First)
	if root.Reset.Walk != 0 {
		s = tx.read(root.Reset.Walk)
	}
	for s != nil {
		root.Reset.Walk = s.Seq
		var next *structs.Step
		switch visit(s) {
		case stay:
			return false
		case enter:
			next = tx.childFrom(s, s.First)
		case passOver:
		}
		if next == nil {
			next = tx.following(root, tx.read(s.Seq))
		}
		s = next
		if s != nil && tx.yield(root, true) {
			root.Reset.Walk = s.Seq
			return false
		}
	}
	root.Reset.Walk = 0
	return true
}

// following returns the step that a walk below root visits after s and its children, or nil.
func (tx *txn) following(root, s *structs.Step) *structs.Step {
	for ; s.Seq != root.Seq; s = tx.read(s.Parent) {
		from := s.FirstHook
		if s.Role != structs.RoleChild {
			from, s = s.Seq+1, tx.read(s.Parent)
		}
		if hook := tx.hookFrom(s, from); hook != nil {
			return hook
		}
		if next := tx.childFrom(tx.read(s.Parent), s.Seq+1); next != nil {
			return next
		}
	}
	return nil
}

// hookFrom returns the first hook, from that number on, that could run again without its owner: one that ran after the owner's end.
func (tx *txn) hookFrom(owner *structs.Step, from structs.Seq) *structs.Step {
	if owner.Hooks == 0 || owner.Mark.Reruns() || tx.runsDaemon(owner) {
		return nil
	}
	for ; from < owner.HookSeq(owner.Hooks); from++ {
		if hook := tx.read(from); hook != nil && hook.Role == structs.RoleFinalHook && hook.Kind != structs.KindSkipped {
			return hook
		}
	}
	return nil
}

// childFrom returns the first child of a step whose number is at least from, or nil.
func (tx *txn) childFrom(parent *structs.Step, from structs.Seq) *structs.Step {
	end := parent.ChildSeq(parent.Width)
	if from >= end {
		return nil
	}
	if s := tx.read(from); s != nil {
		return s
	}
	return state.First(tx.Draft.Block(tx.header.ID, from, int(end-from)))
}
