package scheduler

import (
	"time"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// Local sets up a scheduler for `weir run`. Its one node is the only one that will ever come, and templates may be stubs.
type Local struct {
	// Ahead is how far the time of the passes has been set ahead of the node's clock.
	Ahead time.Duration
}

// relaxIfLocal takes out of a demand whatever would make a local task wait for ever.
// That includes all abilities, so that the node itself refuses at once what it cannot run.
func (tx *txn) relaxIfLocal(demand *structs.Demand) {
	if tx.Local == nil {
		return
	}
	demand.Needs = 0
	if node := state.First(state.All[*structs.Node](tx.Draft.Reader)); node != nil {
		tx.result.Ignored = append(tx.result.Ignored, fit.Relax(demand, node)...)
	}
}

// NextWait returns the earliest time that a step waits for, so that `weir run` can skip ahead to it. It returns zero
// if there is none, or if a task is at work. A daemon that is ready is not at work, since it only waits for the others.
func NextWait(view *state.View) structs.Time {
	for allocation := range state.All[*structs.Allocation](view.Reader) {
		if s := view.Step(allocation.Workflow, allocation.Step); allocation.Stop || !s.Serving || !s.Ready {
			return 0
		}
	}
	for timer := range state.All[*structs.Timer](view.Reader) {
		if timer.Step != 0 {
			return timer.At
		}
	}
	return 0
}
