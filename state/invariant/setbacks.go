package invariant

import (
	"slices"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// checkSetbacks checks that a task's failed starts are within their limits, and that its queue keeps it away from their nodes.
func (w *workflowChecker) checkSetbacks(s *structs.Step) {
	if s.Kind != structs.KindPod {
		return
	}
	if n := len(s.FailedOn()); n > limits.AvoidedNodes.Max {
		w.breach(s, "avoids %d nodes", n)
	}
	if s.Waiter != nil && s.Waiter.Queue.Kind.ForNode() && !w.Cluster().Unpinning && w.HasStalePin(s.Waiter) {
		w.breach(s, "is pinned to a claim that has come free, or to a daemon that has changed")
	}
	var starts *structs.FailedStarts
	if s.Waiter != nil {
		starts = s.Waiter.FailedStarts
	} else if s.Allocation != 0 && !s.ShownPhase().Finished() {
		if s.NotBefore != 0 {
			w.breach(s, "has a node, and still a timer for its bar")
		}
		if allocation := w.Allocation(s.Node, s.Allocation); allocation != nil {
			starts = allocation.FailedStarts
		}
	}
	if starts == nil {
		return
	}
	if err := starts.Check(); err != nil {
		w.breach(s, "was placed again, though %v", err)
	}
	if s.Waiter == nil {
		return
	}
	if s.Allocation != 0 || s.RanAt != 0 {
		w.breach(s, "waits to be placed again, though it has a node or has run")
	}
	demand := s.Waiter.Queue.Demand()
	shunned := demand.Avoided
	if s.NotBefore != 0 {
		shunned = demand.Barred
	}
	for _, start := range starts.Latest {
		if !slices.Contains(shunned, start.Node) {
			w.breach(s, "is not kept from %s, which failed to start it", start.NodeName)
		}
	}
}
