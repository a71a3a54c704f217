package scheduler

import (
	"slices"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// A manual retry keeps a finished step if it would be given what it was given before, and nothing that it depends on runs again.
// This file marks the steps whose inputs change, and those that used a restarted daemon or a withdrawn global output.
// boundaryFates then extends the retry to the steps that depend on a marked one.

// recordFingerprint stores the fingerprint of what a step was given, when the step ends. A task that got a node has its fingerprint already.
func (tx *txn) recordFingerprint(s *structs.Step) {
	givenNothing := s.Kind == structs.KindTop || s.Kind == structs.KindStepGroup || s.Phase == structs.PhaseOmitted || (s.Kind.CountsAsTask() && s.Cut)
	if !givenNothing && s.Allocation == 0 && !tx.ignoresSpec() {
		s.Fingerprint = tx.eval().Fingerprint(s)
	}
}

// decideFates marks the steps below a reset one that cannot be kept, and then fixes the fates of its children.
// It reports whether that is done. Reset.Deciding says how far it has got.
func (tx *txn) decideFates(s *structs.Step) bool {
	reset := s.Reset
	if reset.Deciding == structs.DecidingChanges {
		newParameters := s.Review&structs.ReviewParameters != 0
		compare := func(below *structs.Step) eval.Finding { return tx.eval().Compare(below, newParameters) }
		if done := tx.review(s, compare); !done {
			return false
		}
		reset.Deciding = structs.DecidingReaders
	}
	for reset.Deciding == structs.DecidingReaders {
		if tx.hasGlobals() {
			if done := tx.review(s, tx.staleReaders(s)); !done {
				return false
			}
		}
		if !reset.WalkAgain {
			reset.Deciding = structs.DecidingGlobals
		}
		reset.WalkAgain = false
	}
	if reset.Deciding == structs.DecidingGlobals {
		if done := tx.withdrawAhead(s); !done {
			return false
		}
		s.Review, reset.Deciding = 0, 0
	}
	if reset.Fates == nil {
		reset.Fates = tx.boundaryFates(s)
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
		if done := tx.walk(s, tx.markDaemonUser); !done {
			return false
		}
		reset.Fates = tx.boundaryFates(s)
	}
	return true
}

// review marks steps by what check finds, and reports whether that is done. Unless the retry has ReviewAll,
// it checks only the steps that are reopened anyway, and everything inside the step groups and loops among them.
func (tx *txn) review(top *structs.Step, check func(*structs.Step) eval.Finding) bool {
	if top.Review == 0 {
		return true
	}
	asReset := forecast{}
	return tx.walk(top, func(_, s *structs.Step) walkAction {
		subject := s // A hook is reviewed whenever its owner is.
		if s.Role != structs.RoleChild {
			subject = tx.read(s.Parent)
		}
		covered := top.Review&structs.ReviewAll != 0 || tx.inGroupOrLoop(subject) || tx.forecastFate(s, asReset) == structs.FateReopen
		if !covered || s.Mark == structs.MarkRestart {
			return skipChildren
		}
		finding := check(s)
		tx.applyFinding(finding, structs.TopSeq, s)
		if finding.Mark == structs.MarkRestart {
			return skipChildren
		}
		return descend
	})
}

func (tx *txn) inGroupOrLoop(s *structs.Step) bool {
	parent := tx.read(s.Parent)
	return parent.Kind == structs.KindStepGroup || parent.Kind == structs.KindLoop || (parent.Parent != 0 && tx.inGroupOrLoop(parent))
}

// applyFinding gives a step below root the new inputs and the mark that were found for it.
func (tx *txn) applyFinding(finding eval.Finding, root structs.Seq, s *structs.Step) {
	if renewed := finding.Renewed; renewed != nil {
		s = tx.edit(s.Seq)
		s.Inputs, s.InputArtifacts, s.Items = renewed.Inputs, renewed.InputArtifacts, renewed.Items
	}
	if finding.Mark != 0 {
		tx.markUpTo(root, s, finding.Mark)
	}
}

// walkAction says where a walk goes after a step.
type walkAction uint8

const (
	descend walkAction = iota
	skipChildren
	// waitHere ends the walk for now. The next one begins at the same step.
	waitHere
)

// walk calls each for the steps below one that is being reset, parents first, and reports whether it has reached the end.
// A step's hooks come after its children, even if the children were skipped. Earlier attempts are left out.
// The position is kept in Reset.Walk, so a walk may take many plans.
func (tx *txn) walk(root *structs.Step, each func(root, s *structs.Step) walkAction) bool {
	s := tx.childFrom(root, root.First)
	if root.Reset.Walk != 0 {
		s = tx.read(root.Reset.Walk)
	}
	for s != nil {
		root.Reset.Walk = s.Seq
		var next *structs.Step
		switch action := each(root, s); action {
		case waitHere:
			return false
		case descend:
			next = tx.childFrom(s, s.First)
		}
		if next == nil {
			next = tx.stepAfter(root, tx.read(s.Seq))
		}
		s = next
		if s != nil && tx.Spent() {
			tx.visitLater(root.Seq)
			root.Reset.Walk = s.Seq
			return false
		}
	}
	root.Reset.Walk = 0
	return true
}

// stepAfter returns the step that a walk below root comes to after s and its children, or nil.
func (tx *txn) stepAfter(root, s *structs.Step) *structs.Step {
	for ; s.Seq != root.Seq; s = tx.read(s.Parent) {
		from := s.FirstHook
		if s.Role != structs.RoleChild {
			// After a hook come the other hooks of its owner.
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

// hookFrom returns the first hook, from a number on, that could run again without its owner: one that ran after the owner's end.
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
