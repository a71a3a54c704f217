package why

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// crowding returns the running daemons if they alone leave a demand no room on any node that suits it, and otherwise nil.
// That can be a deadlock, because a daemon ends only with its scope, which may be waiting for that room.
func crowding(r state.Reader, demand *structs.Demand) (daemons []*structs.Step) {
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

// crowders returns the scopes of those daemons. One of them must end before the queue's tasks can have a node.
func (g *graph) crowders(queue structs.Queue) []vertex {
	scopes, known := g.crowded[queue]
	if !known {
		for _, s := range crowding(g.Reader, queue.Demand()) {
			scopes = append(scopes, vertex{workflow: s.Workflow, step: cmp.Or(s.Boundary, structs.TopSeq)})
		}
		g.crowded[queue] = scopes
	}
	return scopes
}

// daemonsInTheWay returns a clause that names those daemons, to append to the text of a wait for room.
func (e *explainer) daemonsInTheWay(demand *structs.Demand) string {
	daemons := crowding(e.Reader, demand)
	if daemons == nil {
		return ""
	}
	var steps []vertex
	for _, s := range daemons {
		steps = append(steps, stepVertex(s))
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
