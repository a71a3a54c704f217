package scheduler

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// A manual retry keeps a finished step if it would be given what it was given before, and nothing that it depends on runs again.
// This file marks the steps whose inputs change, and those that used a restarted daemon or a withdrawn global output.
// It also restarts those daemons. boundaryFates then extends the retry to the steps that depend on a marked one.

// recordFingerprint notes what a step that ends was given. A task that got a node has its fingerprint already.
func (tx *txn) recordFingerprint(s *structs.Step) {
	givenNothing := s.Kind == structs.KindTop || s.Kind == structs.KindStepGroup || s.Phase == structs.PhaseOmitted || (s.Kind.Counts() && s.Cut)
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

// markDaemonUser marks a step below scope if it was given the address of a daemon that starts again, since what it did there is gone.
func (tx *txn) markDaemonUser(scope, s *structs.Step) walkAction {
	erased := s.Parent == scope.Seq && scope.Reset.Fates[s.Position] == structs.FateErase
	if erased || s.Mark == structs.MarkRestart || (s.Boundary == scope.Seq && s.Kind != structs.KindLoop && tx.runsDaemon(s)) {
		return skipChildren
	}
	finding := tx.eval().Uses(s, scope.Seq, scope.Reset.Daemons)
	tx.applyFinding(finding, scope.Seq, s)
	// A nested template can have seen the address only through its inputs, unless it is inline.
	if finding.Mark == structs.MarkRestart || (s.Kind.IsBoundary() && finding.Renewed == nil && !program.IsInline(s.Template)) {
		return skipChildren
	}
	return descend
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

// A daemon is gone once its scope has ended, so a manual retry that reopens the scope revives it before any other step runs.
// The daemon starts again in place, as it would under a retryStrategy. The steps after it are kept, unless they have used it.

func (tx *txn) runsDaemon(s *structs.Step) bool {
	if s.Kind == structs.KindStepGroup || s.Kind == structs.KindSkipped {
		return false
	}
	template := tx.eval().Template(s)
	return template != nil && template.IsDaemon()
}

// markDead has the next retry of a daemon's scope revive it, even if no other step is left to run.
func (tx *txn) markDead(called *structs.Step) {
	if parent := tx.read(called.Parent); parent.Kind == structs.KindLoop {
		called = tx.edit(parent.Seq)
	}
	called.Mark = cmp.Or(called.Mark, structs.MarkRevive)
}

func isDeadDaemon(s *structs.Step) bool { return s != nil && s.Mark == structs.MarkRevive }

// neededDaemons names the calls in a reset scope that may hold a daemon to revive, and that are not in Reset.Daemons yet.
func (tx *txn) neededDaemons(scope *structs.Step) (names []string) {
	fates := scope.Reset.Fates
	var calls []*structs.Step
	for child := range tx.Draft.Block(tx.header.ID, scope.First, scope.Width) {
		if fates[child.Position] == structs.FateErase {
			continue
		}
		if scope.Kind == structs.KindDAG {
			calls = append(calls, child)
		} else {
			calls = slices.AppendSeq(calls, tx.Draft.Block(tx.header.ID, child.First, child.Width))
		}
	}
	tx.Work += planning.ReadWork * len(calls)
	if !slices.ContainsFunc(calls, isDeadDaemon) && !slices.ContainsFunc(fates, func(fate structs.Fate) bool { return fate != structs.FateKeep }) {
		return nil
	}
	if scope.Kind == structs.KindDAG {
		needed := tx.tasksBeforeReruns(scope)
		calls = slices.DeleteFunc(calls, func(s *structs.Step) bool { return !needed[s.Position] })
	}
	for _, s := range calls {
		// If a tag chooses a loop's template, any of its items may be a daemon.
		if tx.runsDaemon(s) || (s.Kind == structs.KindLoop && tx.eval().Template(s) == nil) {
			if name := tx.eval().Call(s).Name; !slices.Contains(scope.Reset.Daemons, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// tasksBeforeReruns says of each task of a DAG whether it, or one that depends on it, runs again.
// A daemon on which no task depends serves them all, so it always counts.
func (tx *txn) tasksBeforeReruns(dag *structs.Step) []bool {
	selection, _ := tx.eval().Selection(dag)
	needed := make([]bool, dag.Width)
	for position, task := range slices.Backward(tx.eval().Template(dag).Tasks) {
		s := tx.read(dag.ChildSeq(position))
		needed[position] = (dag.Reset.Fates[position] != structs.FateKeep && selection.Runs[position]) || isDeadDaemon(s) ||
			(s != nil && len(task.Dependents) == 0 && tx.runsDaemon(s)) ||
			slices.ContainsFunc(task.Dependents, func(next int) bool { return needed[next] })
	}
	return needed
}

// reviveDaemons starts the daemons in Reset.Daemons, each after those before it, and reports whether all are ready.
func (tx *txn) reviveDaemons(scope *structs.Step) bool {
	if len(scope.Reset.Daemons) > 0 {
		if done := tx.walk(scope, tx.reviveIfNamed); !done {
			return false
		}
	}
	scope.Reset.Daemons = nil
	return !tx.awaitsDaemon(scope)
}

func (tx *txn) awaitsDaemon(scope *structs.Step) bool {
	return slices.ContainsFunc(scope.Daemons, func(seq structs.Seq) bool { return tx.read(seq).Restarting() })
}

func (tx *txn) reviveIfNamed(scope, s *structs.Step) walkAction {
	followsOthers := s.Kind == structs.KindStepGroup
	if s.Kind != structs.KindStepGroup {
		call := tx.eval().Call(s)
		if s.Mark == structs.MarkRestart || s.Role != structs.RoleChild || s.Kind.IsBoundary() || !slices.Contains(scope.Reset.Daemons, call.Name) {
			return skipChildren
		}
		followsOthers = s.Parent == scope.Seq && len(call.Dependencies) > 0
	}
	if followsOthers && tx.awaitsDaemon(scope) {
		return waitHere
	}
	if isDeadDaemon(s) {
		tx.edit(s.Seq).Mark = 0
	}
	// A daemon with no address has never been ready. It has failed, and runs again like any other step.
	if s.Kind == structs.KindPod && s.Address != "" {
		tx.revive(tx.edit(s.Seq))
	}
	return descend
}

// revive makes a daemon Serving again, however it ended. Its next visit queues it for a node.
func (tx *txn) revive(s *structs.Step) {
	var err error
	if tx.isAttempt(s) {
		retry := tx.edit(s.Parent)
		tx.changeOutcome(retry, structs.PhaseSucceeded, "")
		retry.Ready, retry.Halting, retry.FirstCounted, retry.RanAt = true, structs.Halting{}, retry.Attempts()-1, tx.Now
		err = tx.eval().RenewInputs(retry)
	}
	if err == nil {
		err = tx.eval().RenewInputs(s)
	}
	if s.Phase != structs.PhaseSucceeded {
		tx.header.TasksDone++
	}
	tx.header.OwnProgress = tx.header.OwnProgress.Plus(s.OwnProgress(), -1)
	tx.changeOutcome(s, structs.PhaseSucceeded, "")
	// Removing the step and adding it again has its node clean up after its last allocation.
	tx.remove(s)
	tx.add(s)
	s.Execution, s.Halting, s.Memoized = structs.Execution{Address: s.Address}, structs.Halting{}, false
	s.Outputs, s.OutputArtifacts, s.Result, s.Waited, s.Members = nil, nil, nil, nil, nil
	s.StartedAt, s.FinishedAt = tx.Now, tx.Now
	tx.beginServing(s)
	if err != nil {
		tx.haltWithError(s, structs.HaltStop, err)
	}
	tx.visitLater(s.Seq)
}
