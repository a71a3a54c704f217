package why

import (
	"cmp"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// crowding returns the daemons that by themselves leave a demand no room on any node that suits it, or nil.
// Unlike other tasks, they go only when their scopes end, which may in turn wait for that room.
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

// crowders are the scopes of which one must end before a queue can have a node.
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

// daemonsInTheWay follows the words on a wait for room.
func (e *explainer) daemonsInTheWay(demand *structs.Demand) string {
	daemons := crowding(e.Reader, demand)
	if daemons == nil {
		return ""
	}
	return "; daemons take that room until the steps around them end: " + e.some(len(daemons), func(yield func(vertex) bool) {
		for _, s := range daemons {
			if !yield(stepVertex(s)) {
				return
			}
		}
	})
}

// attemptsBefore counts those that a backoff follows. A daemon that is started again sits it out as its next attempt.
func attemptsBefore(s *structs.Step) int {
	if s.Restarting() {
		return s.Position
	}
	return s.Next
}
