package scheduler

import (
	"slices"

	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// runHooks starts each hook of a step that is due and has not been started. A hook's place in the owner's block
// is its identity, so it runs once.
func (tx *txn) runHooks(s *structs.Step) {
	if tx.header.Halted && s.OpenHooks > 0 {
		for i := range s.Hooks {
			if hook := tx.read(s.HookSeq(i)); hook != nil && hook.Stage != structs.StageSettled {
				tx.visit(tx.edit(hook.Seq))
			}
		}
	}
	tx.startHooks(s)
}

// startHooks is runHooks without the visits to those that run, which would alert the watchers again.
func (tx *txn) startHooks(s *structs.Step) {
	hooks := tx.hooksOf(s)
	reserve := func() {
		if s.Hooks == 0 {
			s.FirstHook, s.Hooks = tx.reserve(len(hooks)), len(hooks)
		}
	}
	var watched program.Subjects
	for position, hook := range hooks {
		if (s.Hooks > 0 && tx.read(s.HookSeq(position)) != nil) || !tx.mayStart(s, hook) {
			continue
		}
		// Unless the owner has run to its end, an expression may well fail for want of its outputs.
		if holds, err := tx.eval().HookHolds(s, hook); holds || (err != nil && s.Phase.Completed()) {
			reserve()
			tx.startHook(s, position, hook, err)
		} else if hook.Watches != 0 && !s.Phase.Finished() {
			reserve()
			watched |= hook.Watches
		}
	}
	if s.Hooks > 0 {
		tx.watch(s, watched)
	}
}

// hooksOf returns the hooks of a step's call, if the step can own any: a retry step does, and not its attempts.
func (tx *txn) hooksOf(s *structs.Step) []*program.Hook {
	if tx.ignoresSpec() || s.Hidden || s.Done() || s.Role != structs.RoleChild || s.Kind == structs.KindStepGroup || tx.isAttempt(s) {
		return nil
	}
	return tx.eval().Call(s).Hooks
}

func (tx *txn) mayStart(s *structs.Step, hook *program.Hook) bool {
	parent := tx.read(s.Parent)
	halt := tx.haltOf(parent)
	switch {
	case !hook.RunsFor(parent.Kind == structs.KindLoop):
		return false
	case !s.Phase.Finished():
		return !hook.IsExit() && halt == nil
	case !s.Phase.Completed():
		// As in Argo, the expression of a task that is skipped or omitted is tested, and that of a step is not.
		return !hook.IsExit() && halt == nil && parent.Kind == structs.KindDAG
	case s.Seq == structs.EntrySeq && (s.Kind == structs.KindSkipped || (hook.IsExit() && s.OpenHooks > 0)):
		// The workflow's exit handler comes last, and not at all if the entrypoint could not be set up.
		return false
	case halt == nil || halt.Mode < structs.HaltAbort:
		return true
	default:
		return halt.Mode == structs.HaltAbort && (!s.Cut || halt.Cause == s.Seq || halt.Cause == s.Failing)
	}
}

// startHook adds a hook's step. If its expression failed, the step is there to show that.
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

// A hook's expression is tested whenever its owner is visited. It may also read what changes without that: the other steps
// of the owner's group, or the workflow's outputs, failures and duration. Its owner is then a watcher, with a place in the
// queue of that group or of the top step. A change only marks the queue, which is gone through in bounded plans.

func (tx *txn) watcherPlace(gate, watcher structs.Seq) *structs.Waiter {
	queue := structs.Queue{Kind: structs.QueueWatchers, Workflow: tx.header.ID, Gate: gate}
	return &structs.Waiter{Queue: queue, Workflow: tx.header.ID, Ticket: uint64(watcher), Step: watcher}
}

// watch gives a step places for the subjects that its hooks still watch, and takes away its others.
func (tx *txn) watch(s *structs.Step, subjects program.Subjects) {
	keep := func(gate structs.Seq, wanted bool) {
		switch place := tx.watcherPlace(gate, s.Seq); {
		case tx.Draft.Has(place) == wanted:
		case wanted:
			tx.Draft.Put(place)
		default:
			tx.Draft.Delete(place)
		}
	}
	keep(structs.TopSeq, subjects&program.WatchWorkflow != 0)
	group := tx.read(s.Parent)
	if group.Kind == structs.KindLoop {
		group = tx.read(group.Parent)
	}
	if group.Kind == structs.KindStepGroup {
		keep(group.Seq, subjects&program.WatchSiblings != 0)
	}
}

// alertWatchers has the hooks tested again that may see a step start, run or end.
func (tx *txn) alertWatchers(s *structs.Step) {
	if tx.ignoresSpec() || s.Kind == structs.KindTop || tx.eval().Program.Watched == 0 {
		return
	}
	// A visit that changed nothing must alert nobody, or visits could cause each other without end.
	if before := tx.working[s.Seq].before; before != nil && before.Phase == s.Phase && before.Hidden == s.Hidden {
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

func (tx *txn) markWatchers(gate structs.Seq) {
	if first := tx.Draft.WaiterFrom(tx.watcherPlace(gate, 0)); first != nil {
		tx.edit(gate).Notified = int(first.Step)
		tx.visitLater(gate)
	}
}

// notifyWatchers tests the hooks of a marked queue's steps, from where an earlier plan left off.
func (tx *txn) notifyWatchers(gate *structs.Step) {
	for gate.Notified != 0 {
		place := tx.Draft.WaiterFrom(tx.watcherPlace(gate.Seq, structs.Seq(gate.Notified)))
		if place == nil {
			gate.Notified = 0
			return
		}
		gate.Notified = int(place.Step) + 1
		tx.startHooks(tx.edit(place.Step))
		if tx.yield(gate, true) {
			return
		}
	}
}
