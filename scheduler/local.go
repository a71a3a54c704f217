package scheduler

import (
	"time"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// Local makes a scheduler that of `weir run`: its one node is all that will ever come, and templates may be stubs.
type Local struct {
	// Ahead is how far the passes' time has been set ahead of the node's clock.
	Ahead time.Duration
}

// relax takes out of a demand what would make a local task wait for ever.
func (tx *txn) relax(demand *structs.Demand) {
	if tx.Local == nil {
		return
	}
	demand.Needs = 0 // see needsOf
	if node := state.First(state.All[*structs.Node](tx.Draft.Reader)); node != nil {
		tx.result.Ignored = append(tx.result.Ignored, fit.Relax(demand, node)...)
	}
}

// NextWait returns the earliest instant that a step waits for, or zero if none does or a task is at work.
// A daemon that serves is not, since it only waits for the others.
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
