package scheduler

import (
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// A task is queued with what it needs of a driver. The rest of its needs show only in the rendered task, so a step
// that turns out to need more than its node offers goes back to wait for that, in the same place.

// needsOf is nothing under Local, whose one node refuses at once what no other will come to run.
func (r *run) needsOf(task *structs.Task) structs.Abilities {
	if r.Local != nil {
		return 0
	}
	return task.Needs()
}

// requeue puts a step back in the place that it has just left, among the tasks that have these needs.
func (r *run) requeue(s *structs.Step, place structs.Waiter, needs structs.Abilities) {
	demand := place.Queue.Demand()
	demand.Needs = needs
	place.Queue, s.Message = demand.Queue(), r.unmet(demand)
	s.Place = &place
	r.Draft.Put(s.Place)
	r.lines.Touch(place.Queue)
	r.countWaiter(s, 1)
}

// unmet is the message of a step that is being queued. It is dated, since a node that joins rewrites no waiting step.
// `weir why` has the present cause.
func (r *run) unmet(demand *structs.Demand) string {
	if lack := fit.Unmet(demand, state.All[*structs.Node](r.Draft.Reader)); lack != "" {
		return planning.Clip("when queued: " + lack)
	}
	return ""
}

// migrateWaiter adds its needs to a task that was queued in format 1, which had none.
func (p *pass) migrateWaiter(row structs.Row) {
	w := row.(*structs.Waiter)
	if !w.Queue.Kind.ForNode() || w.Queue.Demand().Needs != 0 {
		return
	}
	p.change(w.Workflow, func(r *run) {
		// A step that can no longer be rendered fails when it is placed.
		if needs, err := r.eval().Needs(r.peek(w.Step)); err == nil && needs.Demand.Needs != 0 {
			s := r.step(w.Step)
			r.dequeue(s)
			r.requeue(s, *w, needs.Demand.Needs)
		}
	})
}
