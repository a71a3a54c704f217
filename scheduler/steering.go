package scheduler

import (
	"iter"
	"slices"
	"strings"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// A task is steered away from the nodes where its earlier attempts failed, and from those that failed to start it.
// The nodes become part of its demand, so tasks that avoid the same ones still share a queue, and all others pay nothing.

// steer sets the nodes that a task's demand bars and avoids. starts is nil unless a node has failed to start it.
func (tx *txn) steer(s *structs.Step, demand *structs.Demand, starts *structs.FailedStarts) {
	demand.Barred, demand.Avoided = nil, nil
	// As in Argo, the strategy of a steps or DAG template also steers the tasks directly in it.
	attempt, failedOn := s, s.FailedOn()
	if failedOn == nil && s.Boundary != 0 {
		attempt = tx.read(s.Boundary)
		failedOn = attempt.FailedOn()
	}
	failedOn = tx.sparingOne(demand, failedOn)
	if len(failedOn) > 0 && tx.hasAntiAffinity(attempt) {
		demand.Barred = failedOn
	} else {
		demand.Avoided = failedOn
	}
	if s.NotBefore != 0 {
		demand.Barred = append(demand.Barred, starts.Nodes()...)
	} else {
		demand.Avoided = append(demand.Avoided, starts.Nodes()...)
	}
	slices.Sort(demand.Barred)
	slices.Sort(demand.Avoided)
	demand.Barred, demand.Avoided = slices.Compact(demand.Barred), slices.Compact(demand.Avoided)
}

func (tx *txn) hasAntiAffinity(attempt *structs.Step) bool {
	if tx.ignoresSpec() {
		return false
	}
	affinity := tx.eval().Template(attempt).RetryStrategy.Affinity
	return affinity != nil && affinity.NodeAntiAffinity != nil
}

// sparingOne drops the oldest of a list of nodes, which has the newest first, until some node outside it suits the demand.
// So a task that has failed everywhere takes the nodes in turn, where Argo would leave it waiting for ever.
func (tx *txn) sparingOne(demand *structs.Demand, nodes []structs.NodeID) []structs.NodeID {
	if len(nodes) == 0 {
		return nil
	}
	keep := 0
	for node := range tx.candidates(demand) {
		at := slices.Index(nodes, node.ID)
		if at < 0 {
			return nodes
		}
		keep = max(keep, at)
	}
	return nodes[:keep]
}

// candidates yields the nodes that suit a demand, and that the servers have not given up.
func (p *pass) candidates(demand *structs.Demand) iter.Seq[*structs.Node] {
	return func(yield func(*structs.Node) bool) {
		for node := range state.All[*structs.Node](p.Draft.Reader) {
			if node.Status != structs.NodeLost && !node.Purging && fit.Suits(demand, node) && !yield(node) {
				return
			}
		}
	}
}

// Unbar steers the tasks afresh whose nodeAntiAffinity has left them no node, and reports whether the plan had room for that.
func (p *pass) Unbar() bool {
	for _, head := range slices.Collect(p.Draft.NodeQueueHeads()) {
		if !strings.Contains(head.Queue.Name, `"barred"`) || state.First(p.candidates(head.Queue.Demand())) != nil {
			continue
		}
		for _, w := range slices.Collect(p.Draft.Waiters(head.Queue)) {
			// One that has had a failed start is steered afresh when that bar ends.
			if !p.Draft.Has(w) || p.Draft.Step(w.Workflow, w.Step).NotBefore != 0 {
				continue
			}
			p.serveWaiter(w, (*txn).steerAgain)
			if p.Spent() {
				return false
			}
		}
	}
	return true
}

// steerAgain works out anew which nodes a waiting task is kept off. The task keeps its rank.
func (tx *txn) steerAgain(s *structs.Step) {
	place := *s.Waiter
	tx.dequeue(s)
	tx.requeue(s, place, place.Queue.Demand().Needs)
}

// inheritFailures gives an attempt the nodes on which the one before it failed, followed by those that that one avoided.
func (tx *txn) inheritFailures(attempt, previous *structs.Step) {
	var nodes []structs.NodeID
	add := func(node structs.NodeID) {
		if len(nodes) < limits.AvoidedNodes.Max && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	for _, task := range tx.failedTasks(previous) {
		add(task.Node)
	}
	for _, node := range previous.FailedOn() {
		add(node)
	}
	attempt.SetFailedOn(nodes)
}

// failedTasks returns the tasks at or below a step that failed on a node, and not just because another had failed.
// It reads a bounded number of steps, so in a huge loop it finds only the early ones.
func (tx *txn) failedTasks(top *structs.Step) (tasks []*structs.Step) {
	const mostReads = 10_000
	reads := 0
	var search func(*structs.Step)
	search = func(s *structs.Step) {
		if s.Node != "" && s.Phase.Bad() && (!s.Cut || s.Halt != nil) {
			tasks = append(tasks, s)
		}
		left := s.Failed + s.Errored
		if left == 0 {
			return
		}
		for child := range tx.Draft.Block(tx.header.ID, s.First, s.Width) {
			if left == 0 || reads == mostReads {
				return
			}
			reads++
			if child.Phase.Bad() {
				left--
				search(child)
			}
		}
	}
	search(top)
	tx.Work += reads * planning.ReadWork
	return tasks
}
