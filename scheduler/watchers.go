package scheduler

import (
	"slices"

	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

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
