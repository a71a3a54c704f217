package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// vertex is something that can be waited for: a step's end, with gate a slot of that step's parallelism, or a permit of a lock.
type vertex struct {
	workflow structs.WorkflowID
	step     structs.Seq
	gate     bool
	lock     string
}

func stepVertex(s *structs.Step) vertex { return vertex{workflow: s.Workflow, step: s.Seq} }

func (v vertex) isStep() bool { return !v.gate && v.lock == "" }

// needs is what a vertex waits for. It can end once any one vertex of each list has ended.
type needs struct {
	lists [][]vertex
	// busy is set if the vertex makes progress by itself, through a running task or a timer.
	busy bool
}

// graph is the wait-for graph across all workflows, for finding deadlocks. Vertices are worked out when first asked about.
type graph struct {
	state.Reader
	known map[vertex]needs
	// ends holds the vertices that are known not to be deadlocked.
	ends map[vertex]bool
	// byQueue caches the answers of needsOfQueue.
	byQueue map[structs.Queue]needs
}

func (g *graph) needsOf(v vertex) needs {
	n, ok := g.known[v]
	if ok {
		return n
	}
	var holders []vertex
	switch {
	case v.lock != "":
		for holder := range g.Holders(g.Lock(v.lock)) {
			holders = append(holders, vertex{workflow: holder.Workflow, step: holder.Step})
		}
	case v.gate:
		for s := range g.Steps(v.workflow, v.step+1) {
			if (s.BoundarySlot && s.Boundary == v.step) || (s.WorkflowSlot && v.step == structs.TopSeq) {
				holders = append(holders, stepVertex(s))
			}
		}
	default:
		n = g.needsOfStep(g.Step(v.workflow, v.step))
	}
	if holders != nil {
		n.lists = [][]vertex{holders}
	}
	g.known[v] = n
	return n
}

func (g *graph) needsOfStep(s *structs.Step) (n needs) {
	header, paused := g.Workflow(s.Workflow), g.Cluster().Paused
	n.busy = (s.Allocation != 0 && !isFrozen(g.Node(s.Node))) || state.First(state.Owned[*structs.Cursor](g.Reader, s.Workflow)) != nil
	for at := s; at != nil && !n.busy && !paused; at = g.Step(s.Workflow, at.Parent) {
		n.busy = at.WakeAt() != 0
	}
	switch s.WaitsFor(header) {
	case structs.WaitDaemon:
		n.busy = true
	case structs.WaitNode:
		forNode := g.needsOfQueue(s.Waiter.Queue)
		n.lists, n.busy = forNode.lists, n.busy || (forNode.busy && !paused)
	case structs.WaitParallelism:
		n.lists = [][]vertex{{{workflow: s.Workflow, step: s.Waiter.Queue.Gate, gate: true}}}
	case structs.WaitAdmission:
		g.addAdmission(&n, header)
	case structs.WaitLock:
		g.addLocks(&n, header, s)
	case structs.WaitChild, structs.WaitReset:
		for _, seq := range s.Daemons {
			if daemon := g.Step(s.Workflow, seq); s.Reset != nil && daemon.Restarting() {
				n.lists = append(n.lists, []vertex{stepVertex(daemon)})
			}
		}
		for child := range g.Block(s.Workflow, s.First, s.Width) {
			if !child.Phase.Finished() || len(child.Daemons) > 0 {
				n.lists = append(n.lists, []vertex{stepVertex(child)})
			}
			for hook := range g.Block(s.Workflow, child.FirstHook, child.Hooks) {
				if !hook.Phase.Finished() || len(hook.Daemons) > 0 {
					n.lists = append(n.lists, []vertex{stepVertex(hook)})
				}
			}
		}
	}
	return n
}

// needsOfQueue is what the tasks in a queue for nodes wait for. If daemons take their room, one of those daemons' scopes must end.
// Otherwise the queue is busy if it can get a node without a person's help.
func (g *graph) needsOfQueue(queue structs.Queue) needs {
	n, known := g.byQueue[queue]
	if known {
		return n
	}
	demand := queue.Demand()
	var scopes []vertex
	for _, s := range blockingDaemons(g.Reader, demand) {
		scopes = append(scopes, vertex{workflow: s.Workflow, step: cmp.Or(s.Boundary, structs.TopSeq)})
	}
	if near := demand.Near; near != nil && near.Awaited {
		n.busy = g.HasChanged(near)
		if !n.busy {
			n.lists = [][]vertex{{{workflow: near.Workflow, step: near.Step}}}
		}
	} else if scopes != nil {
		n.lists = [][]vertex{scopes}
	} else {
		// A node that is away may return, and a cluster that has none yet is taken to be starting.
		nodes := slices.Collect(state.All[*structs.Node](g.Reader))
		mayTake := func(node *structs.Node) bool {
			return (!node.Draining || demand.Near != nil) && !needsRepair(node) && fit.Suits(demand, node)
		}
		n.busy = len(nodes) == 0 || slices.ContainsFunc(nodes, mayTake) || (demand.Pin != nil && willMove(g.Reader, g.Node(demand.Pin.Node)))
	}
	g.byQueue[queue] = n
	return n
}

// addLocks adds what a step needs before it can have all its locks. No lists and not busy means that only a person can help.
func (g *graph) addLocks(n *needs, header *structs.Workflow, s *structs.Step) {
	for _, name := range s.Locks {
		lock := g.Lock(name)
		if lock.Limit == 0 {
			n.lists = nil
			return
		}
		// The step can go on when a holder releases the lock, or when an earlier waiter has used the permit that is kept for it.
		if either := keptFrom(g.Reader, lock, s); lock.Free() == 0 || (either != nil && lock.Holders > 0) {
			n.lists = append(n.lists, append(either, vertex{lock: name}))
		} else if either != nil {
			n.lists = append(n.lists, either)
		}
	}
	switch {
	case g.CanStart(s.Workflow):
		n.busy = n.busy || n.lists == nil
	case header.Suspended:
		n.lists = nil
	default:
		n.lists = append(n.lists, []vertex{{workflow: s.Workflow, step: structs.TopSeq, gate: true}})
	}
}

// keptFrom returns the steps for which the free permits of a lock are kept, if that holds up a step that waits for it.
func keptFrom(r state.Reader, lock *structs.Lock, s *structs.Step) (earlier []vertex) {
	if r.Workflow(s.Workflow).Locks == 0 {
		for _, w := range r.KeptFrom(lock, s.Waiter) {
			earlier = append(earlier, vertex{workflow: w.Workflow, step: w.Step})
		}
	}
	return earlier
}

// makesProgress reports whether anything that a vertex waits for, however indirectly, is busy.
func (g *graph) makesProgress(from vertex) bool {
	seen := map[vertex]bool{from: true}
	for next := []vertex{from}; len(next) > 0; next = next[1:] {
		n := g.needsOf(next[0])
		if n.busy {
			return true
		}
		for _, v := range slices.Concat(n.lists...) {
			if !seen[v] {
				seen[v], next = true, append(next, v)
			}
		}
	}
	return false
}

// deadlocked reports whether a vertex could not end even if every task, timer and person did its part.
func (g *graph) deadlocked(v vertex) bool {
	// A search assumes that a vertex it is already visiting cannot end, which may prove wrong. So repeat it until it learns nothing new.
	for before := -1; before < len(g.ends); {
		before = len(g.ends)
		if g.canEnd(v, map[vertex]bool{}) {
			return false
		}
	}
	return true
}

func (g *graph) canEnd(v vertex, met map[vertex]bool) bool {
	if g.ends[v] || met[v] {
		return g.ends[v]
	}
	met[v] = true
	for _, list := range g.needsOf(v).lists {
		if !slices.ContainsFunc(list, func(other vertex) bool { return g.canEnd(other, met) }) {
			return false
		}
	}
	g.ends[v] = true
	return true
}

// cycles returns up to three deadlock cycles that block some of the steps. Each begins with a step that waits for a lock.
func (g *graph) cycles(steps []*structs.Step) (found [][]vertex) {
	const most = 3
	sets, followed := map[structs.Queue]bool{}, map[vertex]bool{}
	for _, s := range steps {
		// Only check the first waiter for each set of locks, since those behind it wait for the same.
		if s.Waiter == nil || s.Waiter.Queue.Kind != structs.QueueLockSet || sets[s.Waiter.Queue] || len(found) == most {
			continue
		}
		sets[s.Waiter.Queue] = true
		if !g.deadlocked(stepVertex(s)) {
			continue
		}
		var path []vertex
		v := stepVertex(s)
		for ; !followed[v]; v = g.blocker(v) {
			path, followed[v] = append(path, v), true
		}
		if at := slices.Index(path, v); at >= 0 {
			cycle := path[at:]
			first := max(slices.IndexFunc(cycle, g.waitsForLock), 0)
			found = append(found, slices.Concat(cycle[first:], cycle[:first]))
		}
	}
	return found
}

func (g *graph) waitsForLock(v vertex) bool {
	if !v.isStep() {
		return false
	}
	waiter := g.Step(v.workflow, v.step).Waiter
	return waiter != nil && waiter.Queue.Kind == structs.QueueLockSet
}

// blocker returns something that a deadlocked vertex waits for, and that is deadlocked too.
func (g *graph) blocker(v vertex) vertex {
	for _, list := range g.needsOf(v).lists {
		if !slices.ContainsFunc(list, func(other vertex) bool { return !g.deadlocked(other) }) {
			return list[0]
		}
	}
	return v
}

// addAdmission makes a workflow wait for any one of the workflows that fill its namespace, or else the cluster.
func (g *graph) addAdmission(n *needs, header *structs.Workflow) {
	for _, namespace := range [...]string{header.Namespace, structs.AllNamespaces} {
		if !g.Full(namespace) {
			continue
		}
		var occupants []vertex
		for other := range g.Unfinished(namespace) {
			if other.Admitted {
				occupants = append(occupants, vertex{workflow: other.ID, step: structs.TopSeq})
			}
		}
		// The end of a workflow in a full namespace makes room in the cluster too.
		n.lists = [][]vertex{occupants}
		return
	}
	n.busy = true
}

// describeCycle puts a deadlock cycle into one sentence. The cycle begins with a step that waits for a lock.
func (e *explainer) describeCycle(cycle []vertex) string {
	var clauses []string
	cycle = append(slices.Clip(cycle), cycle[0])
	for i, v := range cycle[:len(cycle)-1] {
		switch next := cycle[i+1]; {
		case v.lock != "":
			clauses = append(clauses, fmt.Sprintf("waits for %s, held by %s", lockPhrase(e.Lock(v.lock)), e.nameOf(next.workflow, next.step)))
		case v.gate:
			clauses = append(clauses, "waits for a slot of parallelism, held by "+e.nameOf(next.workflow, next.step))
		case !next.isStep():
			continue // the lock or the slot gets the clause
		case e.Step(v.workflow, v.step).WaitsFor(e.Workflow(v.workflow)) == structs.WaitNode:
			clauses = append(clauses, "waits for room that is taken by a daemon of "+e.nameOf(next.workflow, next.step))
		case e.Step(v.workflow, v.step).Waiter != nil:
			clauses = append(clauses, "waits for a permit that is kept for "+e.nameOf(next.workflow, next.step))
		case e.Step(next.workflow, next.step).Waiter != nil:
			clauses = append(clauses, "waits for its step "+e.nameOf(next.workflow, next.step))
		}
	}
	return "Lock cycle: " + e.nameOf(cycle[0].workflow, cycle[0].step) + " " + strings.Join(clauses, ", which ") + "."
}
