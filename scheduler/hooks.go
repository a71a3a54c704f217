package scheduler

import (
	"slices"

	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// This file starts lifecycle hooks and exit handlers. A hook's owner is the step whose call declares it.

// runHooks carries any halt to a step's running hooks, and starts those that are due.
func (tx *txn) runHooks(s *structs.Step) {
	if tx.header.Halted && s.OpenHooks > 0 {
		for position := range s.Hooks {
			tx.visitIfUnsettled(s.HookSeq(position))
		}
	}
	tx.startHooks(s)
}

// startHooks starts each hook of a step that is due. A hook has a fixed number in its owner's block, so it runs only once.
func (tx *txn) startHooks(s *structs.Step) {
	hooks := tx.hooksOf(s)
	reserveBlock := func() {
		if s.Hooks == 0 {
			s.FirstHook, s.Hooks = tx.reserveSeqs(len(hooks)), len(hooks)
		}
	}
	var watched program.Subjects
	for position, hook := range hooks {
		started := s.Hooks > 0 && tx.read(s.HookSeq(position)) != nil
		if started || !tx.mayStartHook(s, hook) {
			continue
		}
		// An error counts only once the owner has run to its end. Until then the expression may just lack the owner's outputs.
		if holds, err := tx.eval().HookHolds(s, hook); holds || (err != nil && s.Phase.Completed()) {
			reserveBlock()
			tx.startHook(s, position, hook, err)
		} else if hook.Watches != 0 && !s.Phase.Finished() {
			reserveBlock()
			watched |= hook.Watches
		}
	}
	if s.Hooks > 0 {
		tx.watch(s, watched)
	}
}

// hooksOf returns the hooks of a step's call, if the step can own any. A retry step owns them, and its attempts do not.
func (tx *txn) hooksOf(s *structs.Step) []*program.Hook {
	if tx.ignoresSpec() || s.Hidden || s.Done() || s.Role != structs.RoleChild || s.Kind == structs.KindStepGroup || tx.isAttempt(s) {
		return nil
	}
	return tx.eval().Call(s).Hooks
}

// mayStartHook reports whether the owner's phase and any halt allow a hook now, whatever its expression says.
func (tx *txn) mayStartHook(s *structs.Step, hook *program.Hook) bool {
	parent := tx.read(s.Parent)
	halt := tx.haltOf(parent)
	switch {
	case !hook.RunsFor(parent.Kind == structs.KindLoop):
		return false
	case !s.Phase.Finished():
		return !hook.IsExit() && halt == nil
	case !s.Phase.Completed():
		// As in Argo, a skipped or omitted DAG task has its expressions tested, but a step of a group does not.
		return !hook.IsExit() && halt == nil && parent.Kind == structs.KindDAG
	case s.Seq == structs.EntrySeq && (s.Kind == structs.KindSkipped || (hook.IsExit() && s.OpenHooks > 0)):
		// The workflow's exit handler comes last, and not at all if the entrypoint could not be set up.
		return false
	case halt == nil || halt.Mode < structs.HaltAbort:
		return true
	default:
		// HaltAbort leaves out the hooks of the steps that it stopped, but not of those whose failure caused it.
		return halt.Mode == structs.HaltAbort && (!s.Cut || halt.Cause == s.Seq || halt.Cause == s.Failing)
	}
}

// startHook adds a hook's step. If its expression could not be evaluated, the step only shows that problem.
func (tx *txn) startHook(owner *structs.Step, position int, hook *program.Hook, problem error) {
	suffix := ".hooks." + hook.Name
	if hook.IsExit() {
		suffix = ".onExit"
	}
	role := structs.RoleHook
	if owner.Phase.Finished() {
		role = structs.RoleFinalHook
	}
	owner.OpenHooks++
	s := tx.newStep(owner, role, owner.HookSeq(position), position, suffix)
	if problem == nil {
		tx.start(s, &hook.Call)
		return
	}
	tx.skip(s, structs.PhaseError, problem.Error())
	tx.visit(s)
}

// A hook's expression is tested whenever its owner is visited. But it may read things that change without such a visit: the
// other steps of the owner's group, or the workflow's outputs, failures and duration. The owner is then a watcher, with a place
// in a queue of that group or of the top step. A change only marks the queue, and testWatchers goes through it in bounded plans.

func (tx *txn) watcherPlace(watched, watcher structs.Seq) *structs.Waiter {
	queue := structs.Queue{Kind: structs.QueueWatchers, Workflow: tx.header.ID, Gate: watched}
	return &structs.Waiter{Queue: queue, Workflow: tx.header.ID, Ticket: uint64(watcher), Step: watcher}
}

// watch puts a step in the watchers' queues of the subjects that its hooks still watch, and takes it out of the others.
func (tx *txn) watch(s *structs.Step, subjects program.Subjects) {
	setPlace := func(watched structs.Seq, wanted bool) {
		if place := tx.watcherPlace(watched, s.Seq); tx.Draft.Has(place) != wanted {
			tx.PutOrDelete(place, wanted)
		}
	}
	setPlace(structs.TopSeq, subjects&program.WatchWorkflow != 0)
	group := tx.read(s.Parent)
	if group.Kind == structs.KindLoop {
		group = tx.read(group.Parent)
	}
	if group.Kind == structs.KindStepGroup {
		setPlace(group.Seq, subjects&program.WatchSiblings != 0)
	}
}

// alertWatchers marks the queues of the hooks that may see a step start, run or end.
func (tx *txn) alertWatchers(s *structs.Step) {
	if tx.ignoresSpec() || s.Kind == structs.KindTop || tx.eval().Program.Watched == 0 {
		return
	}
	// A visit that changed nothing must alert nobody, or visits could cause each other without end.
	if before := tx.edited[s.Seq].before; before != nil && before.Phase == s.Phase && before.Hidden == s.Hidden {
		return
	}
	changed := program.WatchDuration
	if s.Phase.Bad() {
		changed |= program.WatchFailures
	}
	if slices.ContainsFunc(s.Outputs, func(p structs.Parameter) bool { return p.GlobalName != "" }) {
		changed |= program.WatchOutputs
	}
	if tx.eval().Program.Watched&changed != 0 {
		tx.markWatchers(structs.TopSeq)
	}
	if tx.read(s.Parent).Kind == structs.KindStepGroup {
		tx.markWatchers(s.Parent)
	}
}

// markWatchers has testWatchers start again from the head of a queue.
func (tx *txn) markWatchers(watched structs.Seq) {
	if first := tx.Draft.WaiterFrom(tx.watcherPlace(watched, 0)); first != nil {
		tx.edit(watched).SetNextWatcher(first.Step)
		tx.visitLater(watched)
	}
}

// testWatchers tests the hooks of the steps in a marked queue, from where an earlier plan left off.
// It does not visit their running hooks, as runHooks does, since that would alert the watchers again.
func (tx *txn) testWatchers(watched *structs.Step) {
	for watched.NextWatcher() != 0 {
		place := tx.Draft.WaiterFrom(tx.watcherPlace(watched.Seq, watched.NextWatcher()))
		if place == nil {
			watched.SetNextWatcher(0)
			return
		}
		watched.SetNextWatcher(place.Step + 1)
		tx.startHooks(tx.edit(place.Step))
		if tx.Spent() {
			tx.visitLater(watched.Seq)
			return
		}
	}
}
