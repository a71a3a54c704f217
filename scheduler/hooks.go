package scheduler

import (
	"slices"

	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// runHooks starts each hook of a step that is due and has not been started. A hook's place in the owner's block
// is its identity, so it runs once.
func (r *run) runHooks(s *structs.Step) {
	if r.header.Halted && s.OpenHooks > 0 {
		for i := range s.Hooks {
			if hook := r.peek(s.FirstHook + structs.Seq(i)); hook != nil && hook.Stage != structs.StageSettled {
				r.visit(r.step(hook.Seq))
			}
		}
	}
	r.startHooks(s)
}

// startHooks is runHooks without the visits to those that run, which would alert the watchers again.
func (r *run) startHooks(s *structs.Step) {
	hooks := r.hooksOf(s)
	reserve := func() {
		if s.Hooks == 0 {
			s.FirstHook, s.Hooks = r.reserve(len(hooks)), len(hooks)
		}
	}
	var watched program.Subjects
	for position, hook := range hooks {
		if (s.Hooks > 0 && r.peek(s.FirstHook+structs.Seq(position)) != nil) || !r.mayStart(s, hook) {
			continue
		}
		// Unless the owner has run to its end, an expression may well fail for want of its outputs.
		if holds, err := r.eval().HookHolds(s, hook); holds || (err != nil && s.Phase.Completed()) {
			reserve()
			r.startHook(s, position, hook, err)
		} else if hook.Watches != 0 && !s.Phase.Finished() {
			reserve()
			watched |= hook.Watches
		}
	}
	if s.Hooks > 0 {
		r.watch(s, watched)
	}
}

// hooksOf returns the hooks of a step's call, if the step can own any: a retry step does, and not its attempts.
func (r *run) hooksOf(s *structs.Step) []*program.Hook {
	if r.wrecked() || s.Hidden || s.Done() || s.Role != structs.RoleChild || s.Kind == structs.KindStepGroup || r.isAttempt(s) {
		return nil
	}
	return r.eval().Call(s).Hooks
}

func (r *run) mayStart(s *structs.Step, hook *program.Hook) bool {
	parent := r.peek(s.Parent)
	halt := r.haltOf(parent)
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
func (r *run) startHook(owner *structs.Step, position int, hook *program.Hook, problem error) {
	suffix := ".hooks." + hook.Name
	if hook.IsExit() {
		suffix = ".onExit"
	}
	role := structs.RoleHook
	if owner.Phase.Finished() {
		role = structs.RoleFinalHook
	}
	owner.OpenHooks++
	s := r.newStep(owner, role, owner.FirstHook+structs.Seq(position), position, suffix)
	if problem == nil {
		r.start(s, &hook.Call)
		return
	}
	r.skip(s, structs.PhaseError, problem.Error())
	r.visit(s)
}

// A hook's expression is tested whenever its owner is visited. It may also read what changes without that: the other steps
// of the owner's group, or the workflow's outputs, failures and duration. Its owner is then a watcher, with a place in the
// queue of that group or of the top step. A change only marks the queue, which is gone through in bounded plans.

func (r *run) watcherPlace(gate, watcher structs.Seq) *structs.Waiter {
	queue := structs.Queue{Kind: structs.QueueWatchers, Workflow: r.header.ID, Gate: gate}
	return &structs.Waiter{Queue: queue, Workflow: r.header.ID, Ticket: uint64(watcher), Step: watcher}
}

// watch gives a step places for the subjects that its hooks still watch, and takes away its others.
func (r *run) watch(s *structs.Step, subjects program.Subjects) {
	keep := func(gate structs.Seq, wanted bool) {
		switch place := r.watcherPlace(gate, s.Seq); {
		case r.Draft.Has(place) == wanted:
		case wanted:
			r.Draft.Put(place)
		default:
			r.Draft.Delete(place)
		}
	}
	keep(structs.TopSeq, subjects&program.WatchWorkflow != 0)
	group := r.peek(s.Parent)
	if group.Kind == structs.KindLoop {
		group = r.peek(group.Parent)
	}
	if group.Kind == structs.KindStepGroup {
		keep(group.Seq, subjects&program.WatchSiblings != 0)
	}
}

// alertWatchers has the hooks tested again that may see a step start, run or end.
func (r *run) alertWatchers(s *structs.Step) {
	if r.wrecked() || s.Kind == structs.KindTop || r.eval().Program.Watched == 0 {
		return
	}
	// A visit that changed nothing must alert nobody, or visits could cause each other without end.
	if before := r.working[s.Seq].before; before != nil && before.Phase == s.Phase && before.Hidden == s.Hidden {
		return
	}
	changed := program.WatchDuration
	if s.Phase.Bad() {
		changed |= program.WatchFailures
	}
	if slices.ContainsFunc(s.Outputs, func(p structs.Parameter) bool { return p.GlobalName != "" }) {
		changed |= program.WatchOutputs
	}
	if r.eval().Program.Watched&changed != 0 {
		r.markWatchers(structs.TopSeq)
	}
	if r.peek(s.Parent).Kind == structs.KindStepGroup {
		r.markWatchers(s.Parent)
	}
}

func (r *run) markWatchers(gate structs.Seq) {
	if first := r.Draft.WaiterFrom(r.watcherPlace(gate, 0)); first != nil {
		r.step(gate).Notified = int(first.Step)
		r.later(gate)
	}
}

// notifyWatchers tests the hooks of a marked queue's steps, from where an earlier plan left off.
func (r *run) notifyWatchers(gate *structs.Step) {
	for gate.Notified != 0 {
		place := r.Draft.WaiterFrom(r.watcherPlace(gate.Seq, structs.Seq(gate.Notified)))
		if place == nil {
			gate.Notified = 0
			return
		}
		gate.Notified = int(place.Step) + 1
		r.startHooks(r.step(place.Step))
		if r.pause(gate, true) {
			return
		}
	}
}
