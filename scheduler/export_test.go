package scheduler

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// PlaceWithPanic makes a plan of placements alone, in which the placement of one workflow's tasks panics.
func PlaceWithPanic(view *state.View, now structs.Time, broken structs.WorkflowID) Result {
	p := New().newPass(view, now, 1)
	p.Cluster.Paused = false
	p.Allow(p.PlanRows)
	p.place(func(waiter *structs.Waiter, node *structs.Node, wanted structs.Resources) {
		if waiter.Workflow == broken {
			panic("no such node")
		}
		p.placeTask(waiter, node, wanted)
	})
	return p.end(view, 0)
}
