package oracle

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/scheduler/sim/generate"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// history is what the oracle remembers of one workflow across its runs.
type history struct {
	// memoized is set for a memoized resubmission until it is retried. selected is set once a retry has had a selector.
	memoized, selected bool
	// ranWith is the value of the workflow's parameter that each task last ran with.
	ranWith map[structs.Seq]string
	// servedIn is the run in which each daemon was last ready.
	servedIn map[structs.Seq]int
	// endedIn is the plan that last ended each step, or took back its global outputs.
	endedIn map[structs.Seq]structs.Index
	// approved is the workflow's newest queue ticket when a user last resumed or set its suspend steps. Only steps that were waiting by then may go on.
	approved uint64
}

func (o *Oracle) historyOf(id structs.WorkflowID) *history {
	if o.histories[id] == nil {
		o.histories[id] = &history{ranWith: map[structs.Seq]string{}, servedIn: map[structs.Seq]int{}, endedIn: map[structs.Seq]structs.Index{}}
	}
	return o.histories[id]
}

// checkReruns checks what retries, memoized resubmissions and resumes may and must do.
func (o *Oracle) checkReruns() {
	for _, s := range puts[*structs.Step](o.Plan) {
		o.checkWrittenStep(o.After.Workflow(s.Workflow), s)
	}
	for a := range state.All[*structs.Allocation](o.After.Reader) {
		if s := o.After.Step(a.Workflow, a.Step); s != nil && o.before.Allocation(a.Node, a.ID) == nil {
			o.checkDaemonsBefore(s)
			if a.Task.Request == nil && len(MainTask(a.Task).Args) == 2 {
				o.historyOf(a.Workflow).ranWith[a.Step] = MainTask(a.Task).Args[1]
			}
		}
	}
	for header := range state.All[*structs.Workflow](o.After.Reader) {
		was := o.before.Workflow(header.ID)
		if was == nil || was.Phase.Finished() || header.Deleting {
			continue
		}
		if was.Resetting > 0 {
			o.checkKeptByRetry(header)
		}
		if header.Phase == structs.PhaseSucceeded {
			o.checkResults(header)
		}
	}
}

// updateHistories records the retries, resubmissions and resumes among the writes at the given positions.
func (o *Oracle) updateHistories(applied []int) {
	// latest has each workflow's header as of the previous write of this pass.
	latest := map[structs.WorkflowID]*structs.Workflow{}
	for _, i := range applied {
		header := o.Outcomes[i].Workflow
		if header == nil {
			continue
		}
		was := cmp.Or(latest[header.ID], o.before.Workflow(header.ID))
		latest[header.ID] = header
		h := o.historyOf(header.ID)
		switch e := o.Writes[i].Event.(type) {
		case msg.SubmitEvent:
			if e.Copy != nil && was == nil {
				source := o.historyOf(e.Copy.Header.ID)
				// A retry of the source may have come between the copy and its submission.
				now := o.After.Workflow(e.Copy.Header.ID)
				h.memoized = now != nil && now.Retries == e.Copy.Header.Retries
				h.selected, h.ranWith = source.selected, maps.Clone(source.ranWith)
			}
		case msg.RetryEvent:
			h.memoized = false
			h.selected = h.selected || e.Selector != ""
		case msg.SetEvent:
			h.approved = max(h.approved, header.Tickets)
		case msg.ResumeEvent:
			if was != nil && !was.Suspended {
				h.approved = max(h.approved, header.Tickets)
			}
		}
	}
}

// checkWrittenStep records when a step served and ended. It requires that a step which ends sets its global
// outputs, and that a suspend step ends only when its time is up or a user has asked.
func (o *Oracle) checkWrittenStep(header *structs.Workflow, s *structs.Step) {
	h := o.historyOf(header.ID)
	if s.Serving {
		h.servedIn[s.Seq] = header.Retries
	}
	old := o.before.Step(s.Workflow, s.Seq)
	hadEnded := old != nil && old.Phase.Finished() && old.FinishedAt == s.FinishedAt
	if !s.Phase.Finished() || (hadEnded && (old.Published == s.Published || s.Published == 0)) || (old == nil && s.FinishedAt != o.Now) {
		return
	}
	if old != nil && !hadEnded && s.Published == 0 && s.Address == "" && len(s.Globals()) > 0 {
		o.breach("%s has ended without setting its global outputs", o.name(s))
	}
	h.endedIn[s.Seq] = o.After.Cluster().Index
	waited := s.Kind == structs.KindSuspend && old != nil && old.Waiter != nil && old.Waiter.Queue.Kind == structs.QueuePerson
	// A time that was up stays so when the clock is set back.
	latest := max(o.Now, o.before.Cluster().Now)
	if waited && s.Phase == structs.PhaseSucceeded && (old.ResumeAt == 0 || old.ResumeAt > latest) && old.Waiter.Ticket > h.approved {
		o.breach("%s has been resumed, though nobody asked for that", o.name(s))
	}
}

// checkDaemonsBefore requires that each daemon which a new task follows was started in this run, not in an earlier one.
func (o *Oracle) checkDaemonsBefore(task *structs.Step) {
	var check func(s *structs.Step)
	check = func(s *structs.Step) {
		if s == nil || s.Kind.IsBoundary() {
			return
		}
		for child := range o.After.Block(s.Workflow, s.First, s.Width) {
			check(child)
		}
		run, served := o.historyOf(s.Workflow).servedIn[s.Seq]
		if s.Address != "" && !s.Phase.Bad() && (!served || run != o.After.Workflow(s.Workflow).Retries) {
			o.breach("%s starts after %s, a daemon of an earlier run", o.name(task), o.name(s))
		}
	}
	ancestry := o.ancestry(task)
	for i, scope := range ancestry[1:] {
		if ancestry[i].Role == structs.RoleChild {
			for _, position := range o.predecessors(scope, ancestry[i]) {
				check(o.After.Step(scope.Workflow, scope.First+structs.Seq(position)))
			}
		}
	}
}

// predecessors returns the positions of the step groups or DAG tasks that a child has to wait for.
func (o *Oracle) predecessors(parent, child *structs.Step) (positions []int) {
	if parent.Kind == structs.KindDAG {
		return o.sources[parent.Workflow].Template(parent.Template).Tasks[child.Position].Dependencies
	}
	for position := 0; position < child.Position && parent.Kind == structs.KindSteps; position++ {
		positions = append(positions, position)
	}
	return positions
}

// checkKeptByRetry requires that a retry keeps each successful task that no selector picked,
// that depends on nothing, and that does not read the parameter.
func (o *Oracle) checkKeptByRetry(header *structs.Workflow) {
	if o.historyOf(header.ID).selected {
		return
	}
	mayRunAgain := func(s *structs.Step) bool {
		for ; s.Parent != 0; s = o.before.Step(s.Workflow, s.Parent) {
			parent := o.before.Step(s.Workflow, s.Parent)
			if s.Role != structs.RoleChild || parent.Kind == structs.KindRetry || len(o.predecessors(parent, s)) > 0 {
				return true
			}
			runs := s.Kind == structs.KindPod || s.Kind.IsBoundary()
			if runs && strings.Contains(lang.Marshal(o.sources[s.Workflow].Template(s.Template).Template), generate.ParameterTag) {
				return true
			}
		}
		return false
	}
	for s := range o.before.Steps(header.ID, structs.EntrySeq) {
		now := o.After.Step(header.ID, s.Seq)
		if s.Kind == structs.KindPod && s.Phase == structs.PhaseSucceeded && s.Address == "" && (now == nil || now.Phase != s.Phase) && !mayRunAgain(s) {
			o.breach("%s had succeeded and would be given the same, but has been reset", o.name(s))
		}
	}
}

// isCompared reports whether a rerun checks that a task's inputs are unchanged. It does not check tasks within earlier
// attempts, within a daemon's hooks, or within hooks that began before their owner ended.
func (o *Oracle) isCompared(task *structs.Step) bool {
	ancestry := o.ancestry(task)
	for i, parent := range ancestry[1:] {
		s := ancestry[i]
		earlier := i > 0 && s.Role == structs.RoleChild && parent.Kind == structs.KindRetry && parent.First != s.Seq
		if earlier || s.Role == structs.RoleHook {
			return false
		}
		if s.Role == structs.RoleFinalHook && parent.Template != "" && o.sources[s.Workflow].Template(parent.Template).IsDaemon() {
			return false
		}
	}
	return true
}

// checkResults checks a workflow that has succeeded. Each global output must come from the last step that set it and was not
// reset. After a memoized resubmission, every kept task must have run with the workflow's present parameter.
func (o *Oracle) checkResults(header *structs.Workflow) {
	h := o.historyOf(header.ID)
	step := func(seq structs.Seq) *structs.Step { return o.After.Step(header.ID, seq) }
	for s := range o.After.Steps(header.ID, structs.EntrySeq) {
		saw, ran := h.ranWith[s.Seq]
		if h.memoized && ran && s.Memoized && (s.Cache == nil || !s.Cache.Hit) && o.isCompared(s) {
			if now := structs.FindParameter(o.After.Spec(header.ID).Parameters, generate.Parameter).Text; saw != now {
				o.breach("%s was kept, though it ran with the parameter %s and not %s", o.name(s), saw, now)
			}
		}
		if s.Address != "" {
			continue // This is a daemon, whose outputs come too late to count.
		}
		failedSince := func(above *structs.Step) bool { return above.Phase.Bad() && h.endedIn[above.Seq] >= h.endedIn[s.Seq] }
		if s.Published == 0 && slices.ContainsFunc(o.ancestry(s)[1:], failedSince) {
			continue // A retry was going to reset this step, but its template failed again first.
		}
		for _, g := range s.Globals() {
			current := o.After.CurrentGlobal(g)
			if current == nil || step(current.Step) == nil || h.endedIn[current.Step] < h.endedIn[s.Seq] ||
				!slices.ContainsFunc(step(current.Step).Globals(), func(set *structs.Global) bool { return set.Value == current.Value }) {
				o.breach("%s has set the global output %s, which is now %+v", o.name(s), g.Name, current)
			}
		}
	}
}
