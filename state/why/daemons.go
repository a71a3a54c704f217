package why

import (
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// blockingDaemons returns the running daemons if they alone leave a demand no room on any node that suits it, and otherwise nil.
// That can be a deadlock, because a daemon ends only with its scope, which may be waiting for that room.
func blockingDaemons(r state.Reader, demand *structs.Demand) (daemons []*structs.Step) {
	for node := range state.All[*structs.Node](r) {
		if node.Draining || !fit.Suits(demand, node) {
			continue
		}
		rest := *node
		rest.Tasks, rest.Used = 0, nil
		for a := range r.Allocations(node.ID) {
			if !a.Task.Daemon || a.Stop {
				continue
			}
			if s := r.Step(a.Workflow, a.Step); s.Serving && s.WakeAt() == 0 {
				rest.Count(a, 1)
				daemons = append(daemons, s)
			}
		}
		if fit.HasRoom(demand, &rest) {
			return nil
		}
	}
	return daemons
}

// daemonsInTheWay returns a clause that names the blockingDaemons, to append to the text of a wait for room.
func (e *explainer) daemonsInTheWay(demand *structs.Demand) string {
	var steps []vertex
	for _, s := range blockingDaemons(e.Reader, demand) {
		steps = append(steps, stepVertex(s))
	}
	if steps == nil {
		return ""
	}
	return "; daemons take that room until the steps around them end: " + e.some(len(steps), slices.Values(steps))
}

// attemptsBefore counts the attempts before a step's backoff. For a restarting daemon, the step that waits is itself the next attempt.
func attemptsBefore(s *structs.Step) int {
	if s.Restarting() {
		return s.Position
	}
	return s.Attempts()
}
