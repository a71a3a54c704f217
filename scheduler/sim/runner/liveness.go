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

// patience is far more ticks, or more helping hands, than any generated workflow needs.
const patience = 20_000

// settle runs until only a person could make a workflow go on.
func (t *trial) settle() {
	for range patience {
		if t.tick() {
			continue
		}
		var next structs.Time
		for timer := range state.All[*structs.Timer](t.world.View().Reader) {
			if timer.Step != 0 {
				next = timer.At
				break
			}
		}
		if next == 0 || t.world.View().Cluster().Paused {
			return
		}
		t.world.Now = max(t.world.Now, next)
	}
	t.fail("the cluster is still busy after %d ticks without a fault", patience)
}

// finish requires every workflow to finish or to say why it cannot, and lifts the causes that it names until all have finished.
func (t *trial) finish() {
	for range patience {
		t.settle()
		view := t.world.View()
		if t.outwait(view) {
			continue
		}
		var stuck []*structs.Workflow
		var inCycle *structs.Workflow
		for header := range state.All[*structs.Workflow](view.Reader) {
			if header.Deleting {
				t.fail("%s was deleted, but its rows stay", header.Name)
			}
			if header.Phase.Finished() {
				continue
			}
			reasons := why.Explain(view, header)
			t.log("why %s: %+v", header.Name, reasons)
			if !reasons.Stuck {
				t.fail("nothing moves %s on, yet why does not call it stuck: %+v", header.Name, reasons)
			}
			stuck = append(stuck, header)
			if len(reasons.Cycles) > 0 {
				inCycle = header
			}
		}
		switch {
		case t.reopen(view):
			t.tally["left paused or draining"]++
		case len(stuck) == 0:
			t.checkRetention(view)
			return
		case t.resume(view, stuck):
			t.tally["stuck on a person"]++
		case t.raiseLimits(view):
			t.tally["stuck on a zero limit"]++
		case t.dropDaemon(view):
			t.tally["stuck behind a daemon"]++
		case t.dropUnsuited(view):
			t.tally["stuck without a node"]++
		case inCycle != nil:
			t.tally["stuck in a cycle"]++
			t.send(msg.ShutdownEvent{WorkflowRef: inCycle.Ref(), Strategy: structs.ShutdownTerminate})
		default:
			t.fail("%s waits for no person, zero limit, node or named cycle: %+v", stuck[0].Name, why.Explain(view, stuck[0]))
		}
	}
	t.fail("workflows are still stuck after their causes were lifted %d times", patience)
}

// askWhy requires an answer at any moment, and that no workflow with a running task is called stuck.
func (t *trial) askWhy() {
	view := t.world.View()
	for header := range view.Workflows(structs.AllNamespaces, 0) {
		reasons := why.Explain(view, header)
		// A daemon that serves moves nothing on.
		works := func(a *structs.Allocation) bool {
			return a.Workflow == header.ID && !view.Step(a.Workflow, a.Step).Serving
		}
		if reasons.Stuck && slices.ContainsFunc(t.world.Allocations(), works) {
			t.fail("why calls %s stuck while a task of it runs: %+v", header.Name, reasons)
		}
	}
}

// outwait lets the next reservation lapse, if a workflow may be waiting for that. At rest, only daemons make one last.
func (t *trial) outwait(view *state.View) bool {
	var until structs.Time
	for node := range state.All[*structs.Node](view.Reader) {
		if node.Kept != nil && !view.Cluster().Paused {
			until = structs.Earliest(until, node.Kept.Until)
		}
	}
	for header := range state.All[*structs.Workflow](view.Reader) {
		if until > t.world.Now && !header.Phase.Finished() && !why.Explain(view, header).Stuck {
			t.world.Now = until
			return true
		}
	}
	return false
}

// dropDaemon terminates a workflow with a daemon, if why says that daemons are in the way, and reports whether it did.
func (t *trial) dropDaemon(view *state.View) bool {
	blames := func(w msg.StepWait) bool { return strings.Contains(w.Text, "daemons take that room") }
	for header := range state.All[*structs.Workflow](view.Reader) {
		if slices.ContainsFunc(why.Explain(view, header).Waits, blames) {
			t.send(msg.ShutdownEvent{WorkflowRef: view.Workflow(t.world.Allocations()[0].Workflow).Ref(), Strategy: structs.ShutdownTerminate})
			return true
		}
	}
	return false
}

// resume reports whether any of the workflows waited for a person.
func (t *trial) resume(view *state.View, stuck []*structs.Workflow) bool {
	for _, header := range stuck {
		if header.Suspended || state.First(view.Waiters(structs.PersonQueue(header.ID))) != nil {
			t.send(msg.ResumeEvent{WorkflowRef: header.Ref()})
		}
	}
	return len(t.inbox) > 0
}

// raiseLimits reports whether any lock with a waiter was paused.
func (t *trial) raiseLimits(view *state.View) bool {
	for lock := range view.Locks("") {
		if lock.Limit == 0 && lock.Waiting > 0 {
			t.send(msg.LimitEvent{Namespace: generate.LockNamespace, Lock: lock.Name, Limit: 1})
		}
	}
	return len(t.inbox) > 0
}

// checkRetention holds a cluster at rest to its retention, and to the collections that it acknowledged.
func (t *trial) checkRetention(view *state.View) {
	var finished, archived, bytes int
	for header := range state.All[*structs.Workflow](view.Reader) {
		if header.Archived {
			archived, bytes = archived+1, bytes+header.ChunkBytes
		} else if finished++; header.FinishedIndex <= t.users.collected {
			t.fail("%s had finished when a collection was acknowledged, but is not in the archive", header.Name)
		}
	}
	over := func(n, bound int) bool { return bound > 0 && n > bound }
	if r := t.world.Retention; over(finished, r.Count) || over(archived, r.ArchiveCount) || over(bytes, r.ArchiveBytes) {
		t.fail("%d finished and %d archived workflows of %d bytes exceed the retention %+v", finished, archived, bytes, r)
	}
}

// clear deletes every object, deletes every workflow or lets it expire, and requires that no row of one is left.
func (t *trial) clear() {
	t.deleteObjects()
	if r := t.world.Retention; r.Age == 0 || r.ArchiveAge == 0 || t.Roll(80) {
		for header := range state.All[*structs.Workflow](t.world.View().Reader) {
			t.send(msg.DeleteEvent{WorkflowRef: header.Ref()})
		}
	}
	// Request IDs are forgotten too.
	t.settle()
	for t.world.WakeAt() != 0 {
		t.world.Now = max(t.world.Now.Add(limits.RequestIDAge), t.world.WakeAt())
		t.settle()
	}
	view := t.world.View()
	for row := range view.Rows() {
		if !t.lasts(row) {
			t.fail("every workflow is gone, but the table %s still has %+v", row.Table(), row)
		}
	}
}

// lasts reports whether a row belongs in a cluster without workflows.
func (t *trial) lasts(row structs.Row) bool {
	switch r := row.(type) {
	case *structs.Cluster:
		return r.Usage == structs.Usage{}
	case *structs.Node:
		return r.Tasks == 0 && r.Used == nil && r.Kept == nil
	case *structs.ConfigMap:
		return true
	case *structs.Lock:
		return r.Name == semaphores[0] && r.Holders == 0 && r.Waiting == 0
	case *structs.Version:
		return !strings.HasPrefix(string(r.Scope), string(structs.ListScope(""))) && !slices.ContainsFunc(t.users.namespaces, func(namespace string) bool {
			return strings.HasPrefix(string(r.Scope), string(structs.WorkflowScope(namespace, "")))
		})
	default:
		return false
	}
}

// reopen reports whether an operator had left scheduling paused or a node draining.
func (t *trial) reopen(view *state.View) bool {
	if view.Cluster().Paused {
		t.send(msg.PauseEvent{})
		return true
	}
	for node := range state.All[*structs.Node](view.Reader) {
		if node.Draining {
			t.send(msg.DrainEvent{Node: node.Name, Undo: true})
		}
	}
	return len(t.inbox) > 0
}

// dropUnsuited reports whether any workflow waited for a node. In an idle cluster, none may suit its task.
func (t *trial) dropUnsuited(view *state.View) bool {
	var dropped []structs.WorkflowID
	for waiter := range state.All[*structs.Waiter](view.Reader) {
		if !waiter.Queue.Kind.ForNode() {
			continue
		}
		header := view.Workflow(waiter.Workflow)
		if t.oracle.Suited(waiter.Workflow, waiter.Step) {
			t.fail("step %d of %s never got a node, though one suits it", waiter.Step, header.Name)
		}
		if !slices.Contains(dropped, header.ID) {
			dropped = append(dropped, header.ID)
			t.send(msg.ShutdownEvent{WorkflowRef: header.Ref(), Strategy: structs.ShutdownTerminate})
		}
	}
	return dropped != nil
}
