package invariant

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// workflowChecker checks one workflow's tree.
type workflowChecker struct {
	*checker
	header *structs.Workflow
	steps  map[structs.Seq]*structs.Step
	// counted is what each parent's counters should say, and blocked how many of its children wait for dependencies.
	counted map[structs.Seq]*structs.Children
	blocked map[structs.Seq]int
	// resting is set if the workflow has no cursor. Only then must every unfinished step be waiting for something.
	resting bool
}

func (c *checker) checkWorkflow(header *structs.Workflow) {
	w := workflowChecker{
		checker: c, header: header,
		steps: map[structs.Seq]*structs.Step{}, counted: map[structs.Seq]*structs.Children{}, blocked: map[structs.Seq]int{},
		resting: state.First(state.Owned[*structs.Cursor](c.Reader, header.ID)) == nil,
	}
	var steps []*structs.Step
	for s := range c.Steps(header.ID, structs.TopSeq) {
		steps, w.steps[s.Seq], w.counted[s.Seq] = append(steps, s), s, &structs.Children{}
	}
	c.report.Steps += len(steps)
	top := w.steps[structs.TopSeq]
	switch {
	case top == nil || len(steps) != header.Steps:
		c.breach("workflow %s counts %d steps but has %d", header.Name, header.Steps, len(steps))
		return
	case header.Phase.Finished() != top.Phase.Finished():
		w.breach(top, "is %s but the workflow is %s", top.Phase, header.Phase)
	case header.Deleting && header.Phase.Finished():
		if w.resting {
			w.breach(top, "is deleted, but nothing is removing its rows")
		}
		return
	case header.Chunks > 0:
		// The rest of the tree is packed away.
		if w.resting && !header.Archived {
			w.breach(top, "is packed, but nothing is unpacking its rows")
		}
		return
	}
	w.checkHeader(steps)
	w.checkClaimUses(steps)
	w.checkGlobals(steps)
	for _, s := range steps[1:] {
		w.checkUnder(s)
	}
	for _, s := range steps {
		w.checkCounters(s)
		w.checkHoldings(s)
		w.checkPermits(s)
		w.checkDaemons(s)
		w.checkSpans(s)
		w.checkSetbacks(s)
		if w.resting && (s.Stage != structs.StageSettled || s.Restarting()) && !w.waitIsReal(s) {
			w.breach(s, "is %s at stage %d and waits for %q, but nothing of the kind is pending", s.Phase, s.Stage, s.WaitsFor(header))
		}
	}
}

func (w *workflowChecker) breach(s *structs.Step, format string, args ...any) {
	w.checker.breach("%s %s/%s%s %s", s.Kind, w.header.Namespace, w.header.Name, s.Path, fmt.Sprintf(format, args...))
}

func (w *workflowChecker) checkHeader(steps []*structs.Step) {
	var tasks, done, resetting, tails int
	var own structs.Progress
	for _, s := range steps {
		own = own.Plus(s.OwnProgress(), 1)
		tails += s.LogTail.Bytes()
		if s.LogTail != nil && !s.Phase.Bad() {
			w.breach(s, "has the end of a log, but has not failed")
		}
		if s.Kind.CountsAsTask() && !s.Hidden {
			tasks++
			if s.Phase == structs.PhaseSucceeded {
				done++
			}
		}
		if s.Reset != nil {
			resetting++
		}
	}
	h := w.header
	if h.LogTailBytes != tails {
		w.breach(steps[0], "counts %d bytes of log tails, but has %d", h.LogTailBytes, tails)
	}
	if h.OwnProgress != own {
		w.breach(steps[0], "counts %s as its tasks' own progress, but they have %s", h.OwnProgress, own)
	}
	if has, want := [...]int{h.Tasks, h.TasksDone, h.Resetting, h.Locks}, [...]int{tasks, done, resetting, w.permits[h.ID]}; has != want {
		w.breach(steps[0], "counts %v as tasks, tasks done, steps to reset and permits, but has %v", has, want)
	}
}

func (w *workflowChecker) checkClaimUses(steps []*structs.Step) {
	has, want := map[string]int{}, map[string]int{}
	for _, use := range steps[0].ClaimUses {
		has[use.Name] = use.Tasks
	}
	for _, s := range steps {
		for _, name := range s.UsedClaims {
			want[name]++
		}
	}
	if !maps.Equal(has, want) {
		w.breach(steps[0], "counts %v as the uses of its claims, but has %v", has, want)
	}
}

// checkGlobals checks that each value of a global output comes from a finished step, and that the current value is the latest.
func (w *workflowChecker) checkGlobals(steps []*structs.Step) {
	for g := range state.Owned[*structs.Global](w.Reader, w.header.ID) {
		if s := w.steps[g.Step]; g.Step != 0 && (s == nil || s.Published != g.At || !s.Phase.Finished()) {
			w.breach(steps[0], "has a value of the global output %s from step %d, which has been reset", g.Name, g.Step)
		}
		if current := w.CurrentGlobal(g); g.Replaced && (current == nil || !current.After(g)) {
			w.breach(steps[0], "has no later value of the global output %s than one that counts as replaced", g.Name)
		}
	}
	for _, s := range steps {
		if s.Published == 0 {
			continue
		}
		for _, g := range s.Globals() {
			if current := w.CurrentGlobal(g); (current == nil || current.Step != s.Seq) && !w.Has(g.AsReplaced()) {
				w.breach(s, "has set the global output %s, but that value is not kept", g.Name)
			}
		}
	}
}

// checkUnder checks a step against its parent, and adds it to the counters that its ancestors should have.
func (w *workflowChecker) checkUnder(s *structs.Step) {
	parent, counted := w.steps[s.Parent], w.counted[s.Parent]
	if parent == nil {
		w.breach(s, "has no parent")
		return
	}
	isHook, settled := s.Role != structs.RoleChild, s.Stage == structs.StageSettled
	// A hook may outlast its owner's phase, but not the scope around the owner.
	if !settled && (parent.Done() || (!isHook && parent.Phase.Finished())) {
		w.breach(s, "is %s and unsettled under a step that is %s", s.Phase, parent.Phase)
	}
	switch {
	case isHook && !settled:
		counted.OpenHooks++
	case !settled:
		counted.Open++
	case !isHook:
		counted.Count(s.Phase, 1)
	}
	if s.Stage == structs.StageBlocked {
		w.blocked[s.Parent]++
	}
	if s.Hidden && s.Waiter != nil {
		counted.Held++
	}
	if in := s.CountedIn(func(seq structs.Seq) *structs.Step { return w.steps[seq] }); in != 0 && s.Waiter != nil {
		w.counted[in].Queued++
	}
	if s.BoundarySlot {
		w.counted[s.Boundary].Active++
	}
	if s.WorkflowSlot {
		w.counted[structs.TopSeq].Active++
	}
	if s.Stage == structs.StageOpen && s.Kind != structs.KindStepGroup && s.Kind != structs.KindLoop {
		isAttempt := !isHook && parent.Kind == structs.KindRetry
		if s.Boundary != 0 && w.steps[s.Boundary].Parallelism > 0 && !s.BoundarySlot && !isAttempt && s.Kind != structs.KindSuspend {
			w.breach(s, "runs without a slot of its template's parallelism")
		}
		if s.Kind == structs.KindPod && w.steps[structs.TopSeq].Parallelism > 0 && !s.WorkflowSlot && !w.takesDaemonPorts(s) {
			w.breach(s, "runs without a slot of the workflow's parallelism")
		}
	}
}

func (w *workflowChecker) checkCounters(s *structs.Step) {
	counters := func(c *structs.Children) [8]int {
		return [...]int{c.Open, c.Held, c.Queued, c.Succeeded, c.Failed, c.Errored, c.Active, c.OpenHooks}
	}
	if has, want := counters(&s.Children), counters(w.counted[s.Seq]); has != want {
		w.breach(s, "counts %v as open, held, queued, succeeded, failed, errored, active and hooks, but has %v", has, want)
	}
	if s.Active > s.Parallelism {
		w.breach(s, "has %d active, above its parallelism of %d", s.Active, s.Parallelism)
	}
}

func (w *workflowChecker) checkHoldings(s *structs.Step) {
	if s.Phase.Finished() != (s.Stage >= structs.StageClosing) {
		w.breach(s, "is %s at stage %d", s.Phase, s.Stage)
	}
	if s.Phase.Finished() && (s.Holdings != structs.Holdings{} || (s.Waiter != nil && !s.Restarting()) || (s.WakeAt() != 0 && !s.Serving)) {
		w.breach(s, "is %s but still holds a slot, a lock, a place in a queue or a timer", s.Phase)
	}
	if s.Waiter != nil && !w.Has(s.Waiter) {
		w.breach(s, "is missing from its queue")
	}
	if at := s.WakeAt(); at != 0 && !w.Has(&structs.Timer{At: at, Workflow: s.Workflow, Step: s.Seq}) {
		w.breach(s, "has a deadline or a backoff but no timer")
	}
	if s.Allocation != 0 && !s.ShownPhase().Finished() && w.Allocation(s.Node, s.Allocation) == nil {
		w.breach(s, "is %s but its allocation is gone", s.Phase)
	}
}

// checkDaemons checks that a running daemon is listed in its scope, and that no scope has ended while it lists one.
func (w *workflowChecker) checkDaemons(s *structs.Step) {
	if scope := w.steps[cmp.Or(s.Boundary, structs.TopSeq)]; s.Serving && (scope == nil || !slices.Contains(scope.Daemons, s.Seq)) {
		w.breach(s, "is a daemon that nothing will stop")
	}
	for _, seq := range s.Daemons {
		if daemon := w.steps[seq]; daemon == nil || !daemon.Serving || s.Done() || w.header.Phase.Finished() {
			w.breach(s, "is %s and counts step %d as a daemon that serves it", s.Phase, seq)
		}
	}
}

// waitIsReal reports whether what a step says it waits for will indeed wake it.
func (w *workflowChecker) waitIsReal(s *structs.Step) bool {
	switch s.WaitsFor(w.header) {
	case structs.WaitChild:
		return s.Stage == structs.StageOpen && s.Open > w.blocked[s.Seq]
	case structs.WaitDependencies:
		return w.steps[s.Parent].Open > w.blocked[s.Parent]
	case structs.WaitDaemon:
		return !slices.ContainsFunc(s.Daemons, func(seq structs.Seq) bool { return w.steps[seq] == nil || !w.steps[seq].Dismissed })
	case structs.WaitReset:
		return slices.ContainsFunc(s.Daemons, func(seq structs.Seq) bool { return w.steps[seq] != nil && w.steps[seq].Restarting() })
	case structs.WaitHook:
		return s.OpenHooks > 0
	case structs.WaitParallelism:
		gate := w.steps[s.Waiter.Queue.Gate]
		return !gate.HasRoom(w.header)
	case structs.WaitBackoff, structs.WaitTimer, structs.WaitPerson, structs.WaitLock, structs.WaitNode, structs.WaitTask, structs.WaitAdmission:
		return true // checkHoldings has found the timer, the waiter or the allocation
	default:
		return false
	}
}

// checkSpans checks that a step's waits are in order, and that its timeline has no gap and lasts until the step's end.
func (w *workflowChecker) checkSpans(s *structs.Step) {
	ended := s.Phase.Finished() && !s.Serving
	var at structs.Time
	for i, wait := range s.Waited {
		lasts := wait.To == 0 && wait.Kind == structs.SpanBackoff && i == len(s.Waited)-1 && !ended
		if wait.From < at || wait.To < wait.From && !lasts {
			w.breach(s, "has waits that are out of order or were never ended: %v", s.Waited)
		}
		at = wait.To
	}
	spans := s.Spans(w.header)
	for i := 1; i < len(spans); i++ {
		if spans[i].From != spans[i-1].To {
			w.breach(s, "has a gap between its spans: %v", spans)
		}
	}
	if ran := s.NodeName != ""; ended && ran && (len(spans) == 0 && s.FinishedAt > s.StartedAt || len(spans) > 0 && spans[len(spans)-1].To < s.FinishedAt) {
		w.breach(s, "has spans that end before it does: %v", spans)
	}
}
