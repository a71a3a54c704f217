package oracle

import (
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// setbacks is the model of the tasks that their nodes have let down.
type setbacks struct {
	// starts counts the allocations of each step that never started.
	starts map[haltKey]int
	// returned are those of this pass, and interrupted the started ones that a drain or a shutdown has ended.
	returned    []*structs.Allocation
	interrupted map[structs.AllocationID]bool
	// mounts counts the allocations that were given each folder, less those that never started.
	mounts map[folder]int
}

// onEnded takes in the first report of an allocation's end.
func (o *Oracle) onEnded(e msg.ReportEvent) {
	a := o.before.Allocation(e.Node, e.Report.ID)
	if a == nil {
		return
	}
	if !e.Report.End.NeverStarted {
		o.interrupted[a.ID] = e.Report.End.Interrupted || a.Stop
		return
	}
	o.returned = append(o.returned, a)
	for _, v := range a.Task.Volumes {
		at := folder{a.Node, v.Claim}
		o.mounts[at]--
		if o.mounts[at] == 0 && o.claims[o.owners[at]] == at {
			delete(o.claims, o.owners[at])
		}
	}
}

// checkReturns requires that a task which never started goes on as the same attempt, at its rank and not at once on the same node,
// until it reaches a limit.
func (o *Oracle) checkReturns() {
	for _, a := range o.returned {
		header, s := o.After.Workflow(a.Workflow), o.After.Step(a.Workflow, a.Step)
		if s == nil || header.Halted || s.Dismissed || o.retried[header.ID] {
			continue
		}
		key := haltKey{header.ID, header.Retries, s.Seq}
		o.starts[key]++
		switch next := o.After.Allocation(s.Node, s.Allocation); {
		case s.Allocation == a.ID && o.starts[key] <= limits.FailedStarts.Max:
			o.breach("%s ended after only %d failed starts: %s", o.name(s), o.starts[key], s.Message)
		case s.Allocation != a.ID && o.starts[key] > limits.FailedStarts.Max+limits.DeclinedStarts.Max:
			o.breach("%s is placed again after %d failed starts", o.name(s), o.starts[key])
		case next != nil && next.Node == a.Node:
			o.breach("%s went straight back to %s, which did not start it", o.name(s), a.Node)
		case next != nil && next.Round != a.Round, s.Waiter != nil && s.Waiter.Round != a.Round:
			o.breach("%s has lost its rank", o.name(s))
		}
	}
	o.returned = nil
}

// checkSecondStart requires that a step gets another allocation only if the last one never started, or a manual retry revives it.
func (o *Oracle) checkSecondStart(s *structs.Step) {
	old := o.before.Step(s.Workflow, s.Seq)
	if old == nil || old.Allocation == 0 || old.ShownPhase().Finished() {
		return
	}
	if old.Serving && o.before.Workflow(s.Workflow).Resetting > 0 {
		return // A memoized resubmission restarts daemons as a manual retry does.
	}
	if !slices.ContainsFunc(o.returned, func(a *structs.Allocation) bool { return a.ID == old.Allocation }) && o.After.Workflow(s.Workflow).Retries == 0 {
		o.breach("%s is placed again, though its allocation %s may have run", o.name(s), old.Allocation)
	}
}

// checkRetryNode requires that a retry goes to another node than the last attempt did, if one has room.
// Under nodeAntiAffinity it is enough that one suits it. Only a retry that was made in this pass is judged, since nodes change.
func (o *Oracle) checkRetryNode(a *structs.Allocation, s *structs.Step) {
	if s.Previous == 0 || o.before.Step(s.Workflow, s.Seq) != nil || len(o.claimsOf(s.Workflow, s.Seq)) > 0 {
		return
	}
	template, last := o.templateOf(s.Workflow, s.Seq), o.After.Step(s.Workflow, s.Previous)
	if last.Node != a.Node || (last.Cut && last.Halt == nil) || o.hasDaemon(a) || o.isBesideClaim(a) {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(o.nodes)) {
		n, row := o.nodes[id], o.After.Node(id)
		if id == a.Node || row == nil || n.lost || n.purged || n.registered == o.Plan.Index() || !n.suits(template, s) {
			continue
		}
		if old := o.before.Node(id); old == nil || len(old.Problems)+len(row.Problems) > 0 {
			continue
		}
		// A node on which an older attempt failed may be avoided too, and so may one with a taint.
		isFree := row.TakesWork() && row.Tasks < row.MaxTasks && a.Resources == nil && row.Taints == nil && s.Position == 1
		if a.Task.Daemon && len(o.before.Node(id).Ports)+len(row.Ports) > 0 {
			continue // Its port may be taken there.
		}
		if isFree || template.RetryStrategy.Affinity != nil {
			o.breach("%s is on %s, where its last attempt failed, though %s could take it", o.name(s), a.Node, id)
		}
	}
}

// checkInterruptions requires that no retryPolicy keeps an attempt from being retried if a drain or a shutdown has stopped it.
func (o *Oracle) checkInterruptions() {
	for _, s := range puts[*structs.Step](o.Plan) {
		header := o.After.Workflow(s.Workflow)
		if s.Kind != structs.KindRetry || s.Phase != structs.PhaseError || header.Halted || !o.endedInThisPlan(header, s) {
			continue
		}
		last := o.After.Step(s.Workflow, s.First)
		if last != nil && o.interrupted[last.Allocation] && s.Message != "No more retries left" && !strings.Contains(strings.ToLower(s.Message), "max duration") {
			o.breach("%s did not retry an attempt that its node interrupted: %s", o.name(s), s.Message)
		}
	}
}
