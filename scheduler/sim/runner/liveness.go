package runner

import (
	"slices"
	"strings"

	"github.com/weirflow/weir/scheduler/sim/generate"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/why"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// maxRounds bounds each loop that waits for the cluster. It is far more than any generated workflow needs.
const maxRounds = 20_000

// runUntilIdle runs ticks, and skips ahead to the steps' timers, until nothing more can happen without a user.
func (s *simulation) runUntilIdle() {
	for range maxRounds {
		if s.tick() {
			continue
		}
		var next structs.Time
		for timer := range state.All[*structs.Timer](s.world.View().Reader) {
			if timer.Step != 0 {
				next = timer.At
				break
			}
		}
		if next == 0 || s.world.View().Cluster().Paused {
			return
		}
		s.world.Now = max(s.world.Now, next)
	}
	s.fail("the cluster is still busy after %d ticks without a fault", maxRounds)
}

// finishWorkflows requires that every workflow finishes, or that `why` names the cause of its being stuck.
// It removes those causes, one kind at a time, until all have finished.
func (s *simulation) finishWorkflows() {
	for range maxRounds {
		s.runUntilIdle()
		view := s.world.View()
		if until := s.awaitedReservation(view); until != 0 {
			s.world.Now = until
			continue
		}
		stuck := s.requireStuck(view)
		s.removeOneCause(view, stuck)
		if len(s.inbox) > 0 {
			continue
		}
		if len(stuck) > 0 {
			s.fail("%s waits for no person, zero limit, node or named cycle: %+v", stuck[0].Name, why.Explain(view, stuck[0]))
		}
		s.checkRetention(view)
		s.checkCacheBytes(view)
		return
	}
	s.fail("workflows are still stuck after their causes were removed %d times", maxRounds)
}

// requireStuck returns the unfinished workflows of an idle cluster, each of which `why` must call stuck.
func (s *simulation) requireStuck(view *state.View) (stuck []*structs.Workflow) {
	for header := range state.All[*structs.Workflow](view.Reader) {
		if header.Deleting {
			s.fail("%s was deleted, but its rows stay", header.Name)
		}
		if header.Phase.Finished() {
			continue
		}
		reasons := why.Explain(view, header)
		s.log("why %s: %+v", header.Name, reasons)
		if !reasons.Stuck {
			s.fail("nothing moves %s on, yet why does not call it stuck: %+v", header.Name, reasons)
		}
		stuck = append(stuck, header)
	}
	return stuck
}

// remedies are the legitimate causes of being stuck. Each remove sends the writes that end its cause, or nothing if the cause is absent.
var remedies = []struct {
	cause  string
	remove func(s *simulation, view *state.View, stuck []*structs.Workflow)
}{
	{"left paused or draining", (*simulation).undoPauseOrDrains},
	{"stuck on a person", (*simulation).resume},
	{"stuck on a zero limit", (*simulation).raiseLimits},
	{"stuck behind a daemon", (*simulation).terminateDaemon},
	{"stuck without a node", (*simulation).terminateUnplaceable},
	{"stuck in a cycle", (*simulation).breakCycle},
}

// removeOneCause sends the writes of the first remedy that applies.
func (s *simulation) removeOneCause(view *state.View, stuck []*structs.Workflow) {
	for _, remedy := range remedies {
		remedy.remove(s, view, stuck)
		if len(s.inbox) > 0 {
			s.coverage[remedy.cause]++
			return
		}
	}
}

func (s *simulation) undoPauseOrDrains(view *state.View, _ []*structs.Workflow) {
	if view.Cluster().Paused {
		s.send(msg.PauseEvent{})
		return
	}
	for node := range state.All[*structs.Node](view.Reader) {
		if node.Draining {
			s.send(msg.DrainEvent{Node: node.Name, Undo: true})
		}
	}
}

func (s *simulation) resume(view *state.View, stuck []*structs.Workflow) {
	for _, header := range stuck {
		if header.Suspended || state.First(view.Waiters(structs.PersonQueue(header.ID))) != nil {
			s.send(msg.ResumeEvent{WorkflowRef: header.Ref()})
		}
	}
}

func (s *simulation) raiseLimits(view *state.View, _ []*structs.Workflow) {
	for lock := range view.Locks("") {
		if lock.Limit == 0 && lock.Waiting > 0 {
			s.send(msg.LimitEvent{Namespace: generate.LockNamespace, Lock: lock.Name, Limit: 1})
		}
	}
}

// terminateDaemon terminates a workflow with a daemon, if `why` says that daemons fill the nodes. In an idle cluster every allocation is a daemon.
func (s *simulation) terminateDaemon(view *state.View, stuck []*structs.Workflow) {
	blamesDaemons := func(w msg.StepWait) bool { return strings.Contains(w.Text, "daemons take that room") }
	for _, header := range stuck {
		if slices.ContainsFunc(why.Explain(view, header).Waits, blamesDaemons) {
			s.terminate(view.Workflow(s.world.Allocations()[0].Workflow))
			return
		}
	}
}

// terminateUnplaceable terminates the workflows whose tasks wait for a node. In an idle cluster that is right only if no node suits them.
func (s *simulation) terminateUnplaceable(view *state.View, _ []*structs.Workflow) {
	terminated := map[structs.WorkflowID]bool{}
	for waiter := range state.All[*structs.Waiter](view.Reader) {
		if !waiter.Queue.Kind.ForNode() {
			continue
		}
		header := view.Workflow(waiter.Workflow)
		demand := waiter.Queue.Demand()
		if s.oracle.AnyNodeSuits(waiter.Workflow, waiter.Step, slices.Concat(demand.Barred, demand.Clashes)) {
			s.fail("step %d of %s never got a node, though one suits it", waiter.Step, header.Name)
		}
		if !terminated[header.ID] {
			terminated[header.ID] = true
			s.terminate(header)
		}
	}
}

// breakCycle terminates the last workflow for which `why` names a cycle of locks.
func (s *simulation) breakCycle(view *state.View, stuck []*structs.Workflow) {
	for _, header := range slices.Backward(stuck) {
		if len(why.Explain(view, header).Cycles) > 0 {
			s.terminate(header)
			return
		}
	}
}

func (s *simulation) terminate(header *structs.Workflow) {
	s.send(msg.ShutdownEvent{WorkflowRef: header.Ref(), Strategy: structs.ShutdownTerminate})
}

// checkWhy requires that `why` answers at any moment, and calls no workflow stuck while one of its tasks runs.
func (s *simulation) checkWhy() {
	view := s.world.View()
	for header := range view.Workflows(structs.AllNamespaces, 0) {
		reasons := why.Explain(view, header)
		// A daemon that is ready makes no progress, so it does not count. Nor does a task whose supervisor is frozen.
		works := func(a *structs.Allocation) bool {
			return a.Workflow == header.ID && !view.Step(a.Workflow, a.Step).Serving && view.Node(a.Node).ProblemOf(structs.PartSupervisor) == nil
		}
		if reasons.Stuck && slices.ContainsFunc(s.world.Allocations(), works) {
			s.fail("why calls %s stuck while a task of it runs: %+v", header.Name, reasons)
		}
	}
}

// awaitedReservation returns when the next reservation of a node expires, if a workflow may be waiting for that, and else zero.
// In an idle cluster a reservation lasts only because daemons fill the node.
func (s *simulation) awaitedReservation(view *state.View) (until structs.Time) {
	for node := range state.All[*structs.Node](view.Reader) {
		if node.Reservation != nil && !view.Cluster().Paused {
			until = structs.Earliest(until, node.Reservation.Until)
		}
	}
	for header := range state.All[*structs.Workflow](view.Reader) {
		if until > s.world.Now && !header.Phase.Finished() && !why.Explain(view, header).Stuck {
			return until
		}
	}
	return 0
}

// checkRetention requires that an idle cluster is within its retention, and has archived what an acknowledged collection covered.
func (s *simulation) checkRetention(view *state.View) {
	var finished, archived, bytes int
	for header := range state.All[*structs.Workflow](view.Reader) {
		if header.Archived {
			archived++
			bytes += header.StoredBytes()
			continue
		}
		if !header.HasTTL {
			finished++
		}
		if header.FinishedIndex <= s.users.collected {
			s.fail("%s had finished when a collection was acknowledged, but is not in the archive", header.Name)
		}
	}
	over := func(n, bound int) bool { return bound > 0 && n > bound }
	if r := s.world.Retention; over(finished, r.Count) || over(archived, r.ArchiveCount) || over(bytes, r.ArchiveBytes) {
		s.fail("%d finished and %d archived workflows of %d bytes exceed the retention %+v", finished, archived, bytes, r)
	}
}

// checkNoRowsLeak deletes every object, deletes every workflow or lets it expire, and requires that none of their rows is left.
func (s *simulation) checkNoRowsLeak() {
	s.deleteObjects()
	if r := s.world.Retention; r.Age == 0 || r.ArchiveAge == 0 || s.Chance(80) {
		for header := range state.All[*structs.Workflow](s.world.View().Reader) {
			s.send(msg.DeleteEvent{WorkflowRef: header.Ref()})
		}
	}
	s.deleteCaches()
	// Each jump of the clock is long enough for request IDs to expire too.
	s.runUntilIdle()
	for s.world.WakeAt() != 0 {
		s.world.Now = max(s.world.Now.Add(limits.RequestIDAge), s.world.WakeAt())
		s.runUntilIdle()
	}
	view := s.world.View()
	for row := range view.Rows() {
		if !s.isPermanent(row) {
			s.fail("every workflow is gone, but the table %s still has %+v", row.Table(), row)
		}
	}
}

// checkNodesAreForgotten has every node go for good, and requires that in time no row is left that names one.
func (s *simulation) checkNodesAreForgotten() {
	for _, n := range s.nodes {
		s.send(msg.LeaveEvent{Node: n.ID})
		s.send(msg.PurgeEvent{Node: string(n.ID)})
	}
	s.nodes = nil
	s.runUntilIdle()
	for s.world.WakeAt() != 0 {
		s.world.Now = max(s.world.Now, s.world.WakeAt())
		s.runUntilIdle()
	}
	for row := range s.world.View().Rows() {
		version, _ := row.(*structs.Version)
		isFeed := version != nil && strings.HasPrefix(string(version.Scope), string(structs.FeedScope("")))
		if isFeed || row.Table() == structs.TableNodes || !s.isPermanent(row) {
			s.fail("every node is gone, but the table %s still has %+v", row.Table(), row)
		}
	}
}

// isPermanent reports whether a row belongs in a cluster without workflows.
func (s *simulation) isPermanent(row structs.Row) bool {
	switch r := row.(type) {
	case *structs.Cluster:
		return r.Usage == structs.Usage{}
	case *structs.Node:
		return r.Tasks == 0 && r.Used == nil && r.Reservation == nil
	case *structs.ConfigMap, *structs.Secret, *structs.Jump:
		return true
	case *structs.KeyedArtifact:
		return s.world.View().Node(s.world.View().Holder(r.Artifact.Held.Node, r.Artifact.Held.Allocation)) != nil
	case *structs.Relocation:
		return true // The next move drops it.
	case *structs.Lock:
		return r.Name == semaphores[0] && r.Holders == 0 && r.Waiting == 0
	case *structs.Version:
		return !strings.HasPrefix(string(r.Scope), string(structs.ListScope(""))) && !slices.ContainsFunc(s.users.namespaces, func(namespace string) bool {
			return strings.HasPrefix(string(r.Scope), string(structs.WorkflowScope(namespace, "")))
		})
	default:
		return false
	}
}
