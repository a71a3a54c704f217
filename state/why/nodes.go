package why

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// forNode says why a step in a queue for nodes has none.
func (e *explainer) forNode(waiter *structs.Waiter) string {
	demand := waiter.Queue.Demand()
	if near := demand.Near; near != nil && near.Awaited {
		return "waits for the daemon " + near.Name + ", whose address it was given, to be ready again"
	} else if near != nil {
		return fmt.Sprintf("must run on %s, since the address of the daemon %s holds only there, and %s", near.NodeName, near.Name, e.forDemand(waiter, demand))
	}
	if pin := demand.Pin; pin != nil && e.Node(pin.Node) != nil {
		return e.forPin(waiter, demand)
	}
	return e.forDemand(waiter, demand)
}

// forPin says why a task that must follow its volume claim has no node.
func (e *explainer) forPin(waiter *structs.Waiter, demand *structs.Demand) string {
	pin, node := demand.Pin, e.Node(demand.Pin.Node)
	var text string
	switch move := node.Move; {
	case move.Active() && move.Stage != structs.MoveAborting:
		text = fmt.Sprintf("waits for its volume claim %s to move from %s, which is drained, to %s", pin.Claim, node.Name, move.ToName)
	case move != nil && move.Stage == structs.MoveWaiting && node.Tasks > 0:
		text = fmt.Sprintf("waits for its volume claim %s to move off %s, which is draining and still has %s", pin.Claim, node.Name, plural(node.Tasks, "task"))
	default:
		text = fmt.Sprintf("must run on %s, which has its volume claim %s, and %s", pin.NodeName, pin.Claim, e.forDemand(waiter, demand))
	}
	if node.Move != nil && node.Move.Problem != "" {
		text += "; the node's files cannot move now, since " + node.Move.Problem
	}
	return text
}

// willMove reports whether the files of a node, which may be nil, are going to move without anybody's help.
func willMove(r state.Reader, node *structs.Node) bool {
	if node == nil || node.Move == nil || node.Move.Stage != structs.MoveWaiting {
		return node != nil && node.Move.Active()
	}
	for a := range r.Allocations(node.ID) {
		// A daemon ends only with its scope, which may be waiting for the claim.
		if a.Task.Daemon && !a.Stop && node.DrainBy == 0 {
			return false
		}
	}
	return node.Move.Problem == "" || node.Tasks == 0
}

func (e *explainer) forDemand(waiter *structs.Waiter, demand *structs.Demand) string {
	nodes := state.All[*structs.Node](e.Reader)
	var suited, open []*structs.Node
	for node := range nodes {
		if !fit.Suits(demand, node) {
			continue
		}
		suited = append(suited, node)
		if fit.Takes(demand, node) {
			open = append(open, node)
		}
	}
	switch {
	case state.First(nodes) == nil:
		return "waits for a node, and none has registered"
	case len(suited) == 0:
		return "waits for a node: " + fit.Unmet(demand, nodes)
	case e.Cluster().Paused:
		return "waits for scheduling to be resumed"
	case len(open) == 0:
		return "waits for a node: " + describeClosed(suited) + firstProblem(demand, nodes)
	default:
		return forRoom(demand, open) + e.daemonsInTheWay(demand) + e.reservations(waiter, demand, open) + firstProblem(demand, nodes)
	}
}

// describeClosed says why nodes that suit a task take no work.
func describeClosed(nodes []*structs.Node) string {
	causes := lists.Map(nodes, whyNoWork)
	if len(nodes) == 1 {
		return "the only one that matches, " + nodes[0].Name + ", is " + causes[0]
	}
	slices.Sort(causes)
	return fmt.Sprintf("all %d that match are %s", len(nodes), strings.Join(slices.Compact(causes), " or "))
}

// firstProblem returns a clause about a node that only its health keeps from taking a task, if there is one.
func firstProblem(demand *structs.Demand, nodes iter.Seq[*structs.Node]) string {
	for node := range nodes {
		well := *node
		well.Problems = nil
		if problem := fit.Unhealthy(demand, node); problem != "" && node.InService() && fit.Suits(demand, &well) {
			return "; " + problem
		}
	}
	return ""
}

// needsRepair reports whether a node takes no work until a person acts. Tasks free memory and disk when they end, and a node that is away may return well.
func needsRepair(node *structs.Node) bool {
	return node.Connected() && node.ProblemFor(0) != nil && (node.Tasks == 0 || isFrozen(node))
}

// isFrozen reports whether the tasks of a node can neither start nor be seen to end.
func isFrozen(node *structs.Node) bool {
	return node.Connected() && node.ProblemOf(structs.PartSupervisor) != nil
}

// whyNoWork says why a node takes no work, in words that can follow "is".
func whyNoWork(node *structs.Node) string {
	switch {
	case node.InService():
		return "unhealthy"
	case node.Status == structs.NodeReady:
		return "draining"
	case node.Status == structs.NodeLeft:
		return "shut down"
	}
	return string(node.Status)
}

func forRoom(demand *structs.Demand, open []*structs.Node) string {
	if !slices.ContainsFunc(open, func(node *structs.Node) bool { return fit.TakenPort(demand, node) == "" }) {
		return fmt.Sprintf("waits for its turn at %s: tasks share the network of the %s that it can use",
			structs.DescribePort(fit.TakenPort(demand, open[0])), plural(len(open), "node"))
	}
	var slots int
	for _, node := range open {
		slots += node.MaxTasks
	}
	full := !slices.ContainsFunc(open, func(node *structs.Node) bool { return node.Tasks < node.MaxTasks })
	if full || len(demand.Resources) == 0 {
		return fmt.Sprintf("waits for room on a node: there is room for %s on the %s that it can use", plural(slots, "task"), plural(len(open), "node"))
	}
	return fmt.Sprintf("waits for room for %s on the %s that it can use", demand.Resources.Describe(), plural(len(open), "node"))
}

// reservations returns a clause for each node that is reserved for this step, or for a larger task ahead of it.
func (e *explainer) reservations(waiter *structs.Waiter, demand *structs.Demand, open []*structs.Node) (text string) {
	for _, node := range open {
		if node.Reservation == nil {
			continue
		}
		switch head := state.First(e.Waiters(node.Reservation.Queue)); {
		case head == nil:
			continue
		case head.Key() == waiter.Key():
			text += fmt.Sprintf("; node %s is kept for it until %s", node.Name, formatTime(node.Reservation.Until))
		case head.Before(waiter) && fit.HasRoom(demand, node):
			name := "of another namespace"
			if !e.isForeign(head.Workflow) {
				name = e.nameOf(head.Workflow, head.Step)
			}
			text += fmt.Sprintf("; node %s is kept for a larger task, %s, until %s", node.Name, name, formatTime(node.Reservation.Until))
		}
	}
	return text
}

func (e *explainer) forTask(s *structs.Step) string {
	allocation, node := e.Allocation(s.Node, s.Allocation), e.Node(s.Node)
	var text string
	switch {
	case allocation.Stop:
		text = "has been told to stop, and waits for its task on " + s.NodeName + " to be gone"
	case s.RanAt == 0:
		text = "waits for " + s.NodeName + " to start its task"
	case allocation.Task.Daemon:
		text = "is a daemon on " + s.NodeName + ", and waits to be ready"
	default:
		text = "is running its task on " + s.NodeName + ", since " + formatTime(s.RanAt)
	}
	if s.Message != "" && !allocation.Stop && !s.Serving {
		text += ": " + s.Message
	}
	switch {
	case isFrozen(node):
		if s.RanAt == 0 && !allocation.Stop {
			text += ", and cannot go elsewhere since it may have started"
		}
		problem := node.ProblemOf(structs.PartSupervisor)
		return text + "; on that node, " + problem.Cause + "; " + problem.Remedy
	case node.Connected() && node.DrainBy != 0 && !allocation.Stop:
		return text + "; that node is draining, and stops its tasks at " + formatTime(node.DrainBy)
	case node.Connected():
		return text
	}
	text += fmt.Sprintf("; that node has been %s since %s", whyNoWork(node), formatTime(node.Since))
	if allocation.Task.Lease != 0 {
		return text + fmt.Sprintf(", and the task is given up once its lease of %s and its grace period of %s have passed", allocation.Task.Lease, allocation.Task.Grace)
	}
	return text
}

// blockingDaemons returns the running daemons if they alone leave a demand no room on any node that suits it, and otherwise nil.
// That can be a deadlock, because a daemon ends only with its scope, which may be waiting for that room.
func blockingDaemons(r state.Reader, demand *structs.Demand) (daemons []*structs.Step) {
	for node := range state.All[*structs.Node](r) {
		if (node.Draining && demand.Near == nil) || !fit.Suits(demand, node) {
			continue
		}
		rest := *node
		rest.Tasks, rest.Used, rest.Daemons, rest.Ports = 0, nil, 0, nil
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
	steps := lists.Map(blockingDaemons(e.Reader, demand), stepVertex)
	if len(steps) == 0 {
		return ""
	}
	const clause = "; daemons take that room until the steps around them end: "
	all := len(steps)
	steps = slices.DeleteFunc(steps, func(v vertex) bool { return e.isForeign(v.workflow) })
	if len(steps) == 0 {
		return clause + plural(all, "daemon") + " outside this namespace"
	}
	return clause + e.nameSome(all, slices.Values(steps))
}

// isForeign reports whether a workflow is in another namespace. Sharing a node with it is no reason to learn its names.
func (e *explainer) isForeign(id structs.WorkflowID) bool {
	return e.Workflow(id).Namespace != e.header.Namespace
}
