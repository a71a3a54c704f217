package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// A node that promises that a task never started has had no effect with it. So the task goes back to its place in the queue, as the same attempt.
// For a while it is barred from the nodes that failed it, since one that fails fast always has room, and would use up its tries at once.

const (
	// The bar lasts for firstBar, and doubles with each fault up to longestBar.
	firstBar   = 500 * time.Millisecond
	longestBar = 30 * time.Second
	// startCauseBytes bounds the cause that is kept of each failed start.
	startCauseBytes = 400
)

// placeAgain queues a task whose allocation never started, and reports whether it did. If not, it returns the end that the step is to have.
func (tx *txn) placeAgain(s *structs.Step, allocation *structs.Allocation, end *structs.TaskEnd) (_ *structs.TaskEnd, queued bool) {
	// `weir run` will never have another node, and its user would rather hear of the fault at once.
	if !end.NeverStarted || s.RanAt != 0 || allocation.Restored || tx.ignoresSpec() || tx.Local != nil {
		return end, false
	}
	tx.countMounts(s, allocation, -1)
	if halt := tx.haltOf(s); s.Dismissed || (halt != nil && halt.Mode >= structs.HaltStop) {
		return end, false
	}
	cause := cmp.Or(end.Error, "the agent shut down")
	if allocation.Stop {
		cause = "the node was drained"
	}
	cause = limits.Shorten(cause, startCauseBytes)
	declined := end.Interrupted || allocation.Stop
	starts := allocation.FailedStarts.With(structs.FailedStart{Node: s.Node, NodeName: s.NodeName, Cause: cause}, declined)
	if err := starts.Check(); err != nil {
		return &structs.TaskEnd{Error: "no node could start the task, and " + err.Error() + ": " + starts.Describe(), Interrupted: declined}, false
	}

	addNote(s, "did not start on "+s.NodeName+": "+cause)
	if from := max(s.StartedAt, waitedUntil(s)); from < tx.Now {
		s.Waited = append(slices.Clip(s.Waited), structs.Span{Kind: structs.SpanStarting, From: from, To: tx.Now})
	}
	// Removing the step and adding it again has its node clean up after the allocation.
	tx.remove(s)
	tx.add(s)
	s.Execution = structs.Execution{Note: s.Note, Serving: s.Serving, Address: s.Address}
	s.NotBefore = tx.Now.Add(min(firstBar<<max(starts.Faults-1, 0), longestBar))
	if err := tx.queueTask(s, &structs.Waiter{Round: allocation.Round, FailedStarts: starts}); err != nil {
		tx.failUnplaced(s, err)
	}
	return nil, true
}

// countMounts adds an allocation to the Mounts of its fresh claims, or with -1 takes it away.
// A claim that is left with none has no data, and comes free so that it ties no task to a node that cannot run it.
func (tx *txn) countMounts(s *structs.Step, allocation *structs.Allocation, n int) {
	volumes := allocation.Task.Volumes
	if !slices.ContainsFunc(volumes, func(v structs.Volume) bool { return v.Claim != "" && v.IfMissing == "" }) {
		return
	}
	claims, _ := tx.eval().Claims(s) // A claim cannot be deleted while a task mounts it.
	counted := map[structs.ClaimName]bool{}
	for _, claim := range claims {
		bound := tx.Draft.Claim(claim.ClaimName)
		if bound == nil || !bound.Fresh || counted[claim.ClaimName] {
			continue
		}
		counted[claim.ClaimName] = true
		bound = new(*bound)
		bound.Mounts += n
		tx.Draft.Put(bound)
		if bound.Mounts == 0 {
			tx.DropClaim(bound.ClaimName)
		}
	}
}

// unpinFreed queues the tasks afresh that are pinned to claims which have come free, or to daemons which have changed. It may take many plans.
func (p *pass) unpinFreed() {
	if !p.Cluster.Unpinning {
		return
	}
	for _, head := range p.nodeQueues.Pinned(p.Draft.Reader) {
		if !p.Draft.HasStalePin(head) {
			continue
		}
		for w := state.First(p.Draft.Waiters(head.Queue)); w != nil; w = state.First(p.Draft.Waiters(head.Queue)) {
			p.serveWaiter(w, (*txn).repin)
			if p.Spent() {
				return
			}
		}
	}
	p.Cluster.Unpinning = false
}
