package scheduler

import (
	"slices"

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
	for node := range state.All[*structs.Node](tx.Draft.Reader) {
		if node.Status == structs.NodeLost || node.Purging || !fit.Suits(demand, node) {
			continue
		}
		at := slices.Index(nodes, node.ID)
		if at < 0 {
			return nodes
		}
		keep = max(keep, at)
	}
	return nodes[:keep]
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
