package scheduler

import (
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/selector"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// This file is `weir retry` and `weir resubmit --memoized`. Both reset the top step to before its admission. Once a reset
// step is open again, it gives each child a fate: the child is kept, erased so that it runs afresh, or reset in its turn.
// So a retry works top-down, in bounded plans, and under the same limits and locks as a first run.

// retryWorkflow only records the request and resets the top step. A cursor does the rest, so the call costs the same at any size.
func (p *pass) retryWorkflow(e msg.RetryEvent) msg.Outcome {
	return p.actOn(e.WorkflowRef, func(tx *txn) *msg.Error {
		h, reset := tx.header, structs.Reset{}
		if e.RestartSuccessful {
			reset.Selector = e.Selector
		}
		switch _, err := selector.Parse(e.Selector); {
		case err != nil:
			return msg.Errorf(msg.CodeInvalid, "%v", err)
		case !h.Phase.Finished():
			return msg.Errorf(msg.CodeConflict, "workflow %s is %s, and only a finished one can be retried", h.Name, h.Phase)
		case !h.Phase.Bad() && reset.Selector == "":
			return msg.Errorf(msg.CodeConflict,
				"workflow %s is Succeeded; to run some of its steps again, ask to restart successful ones and give a node field selector", h.Name)
		case h.Archived:
			if err := tx.leaveArchive(); err != nil {
				return err
			}
		}
		tx.recordRetry(e)
		h.Phase, h.Message, h.StartedAt, h.FinishedAt, h.FinishedIndex, h.ExpiresAt = structs.PhaseRunning, "", tx.Now, 0, 0, 0
		h.Shutdown, h.Fault, h.Halted = "", "", false
		h.Retries++
		// The claims that went with their nodes are made anew.
		tx.dropOwnClaims(func(claim *structs.Claim) bool { return tx.isPurged(claim.Node) })
		tx.beginReset(tx.top(), reset)
		if len(e.Parameters) > 0 {
			tx.top().Review |= structs.ReviewParameters
		}
		tx.Draft.Put(&structs.Cursor{Workflow: h.ID, Step: structs.TopSeq})
		tx.acceptedRetry = true
		return nil
	})
}

// recordRetry adds a retry to the workflow's history, which is also where its new parameters are read from.
func (tx *txn) recordRetry(e msg.RetryEvent) {
	h, stored := tx.header, *tx.Draft.Spec(tx.header.ID)
	record := structs.RetryRecord{At: tx.Now, Phase: h.Phase, Message: h.Message, RestartSuccessful: e.RestartSuccessful, Selector: e.Selector}
	for _, p := range e.Parameters {
		change := structs.ParameterChange{Name: p.Name, To: p.Text}
		if old := structs.FindParameter(stored.Parameters, p.Name); old != nil && old.Hash != "" && h.Chunks > 0 {
			change.From = new("...") // A large value is still packed.
		} else if old != nil {
			change.From = new(planning.Clip(tx.Draft.Text(h.ID, old.Value)))
		}
		record.Parameters = append(record.Parameters, change)
	}
	stored.Retries = append(slices.Clip(stored.Retries), record)
	tx.Draft.Put(&stored)
}

// continueFrom makes a new workflow a retry of a packed copy of another.
func (tx *txn) continueFrom(copied *structs.Copy) {
	h, top := tx.header, tx.top()
	h.Tasks, h.TasksDone, h.LastSeq = copied.Header.Tasks, copied.Header.TasksDone, copied.Header.LastSeq
	h.OwnProgress, h.Bytes = copied.Header.OwnProgress, copied.Header.Bytes
	for _, data := range copied.Chunks {
		tx.addChunk(data)
	}
	top.Children, top.Phase, top.ClaimUses = copied.Top.Children, copied.Top.Phase, copied.Top.ClaimUses
	tx.beginReset(top, structs.Reset{})
	top.Phase, top.Review = structs.PhasePending, structs.ReviewAll|copied.Top.Review
	if copied.NewParameters {
		top.Review |= structs.ReviewParameters
	}
	// readParameters keeps some of the old values. The large ones are left out, since they are still packed.
	stored := *tx.Draft.Spec(h.ID)
	stored.Parameters = slices.DeleteFunc(slices.Clone(copied.Parameters), func(p structs.Parameter) bool { return p.Hash != "" })
	tx.Draft.Put(&stored)
}

// prepareRetry reads the parameters again and marks the steps that the selector picks, before the workflow takes its locks.
// It does nothing for any step but a top step that has been reset, and reports whether the step may go on.
func (tx *txn) prepareRetry(top *structs.Step) bool {
	if top.Kind != structs.KindTop || top.Reset == nil {
		return true
	}
	reset := new(*top.Reset)
	top.Reset = reset
	if reset.MatchAt == 0 {
		reset.MatchAt = structs.EntrySeq
		// Without overrides, parameters that have been read stay as they are, whatever has become of their sources.
		if len(tx.Draft.Spec(tx.header.ID).Overrides()) > 0 || tx.read(structs.EntrySeq) == nil {
			tx.readParameters()
		}
	}
	picks, _ := selector.Parse(reset.Selector)
	hasGlobals := tx.hasGlobals() // The same walk migrates global outputs from format 1.
	for (reset.Selector != "" || hasGlobals) && top.Halt == nil {
		step := tx.readFrom(reset.MatchAt)
		if step == nil {
			reset.Selector = ""
			break
		}
		reset.MatchAt = step.Seq + 1
		tx.Work += planning.ReadWork
		if reset.Selector != "" && picks.Matches(tx.Draft.Reader, tx.header, step) && step.Restartable(tx.read) {
			tx.markUpTo(structs.TopSeq, step, structs.MarkRestart)
		}
		tx.migrateGlobals(step)
		if tx.Spent() {
			tx.visitLater(top.Seq)
			return false
		}
	}
	return top.Halt == nil
}

// markUpTo marks a step, and has the steps between it and root reopened. Restarting an attempt restarts its retry step.
// A hook runs again as a whole, and its owner is kept.
func (tx *txn) markUpTo(root structs.Seq, s *structs.Step, mark structs.Mark) {
	if mark == structs.MarkRestart && tx.isAttempt(s) {
		s = tx.read(s.Parent)
	}
	for {
		above := structs.MarkReopen
		if s.Role != structs.RoleChild {
			mark, above = structs.MarkRestart, structs.MarkClose
		}
		tx.edit(s.Seq).Mark = mark
		s, mark = tx.read(s.Parent), above
		if s.Seq == root || s.Mark.Reruns() {
			return
		}
	}
}

// beginReset takes a finished step back to before its admission. Its children stay as they are until resetChildren.
func (tx *txn) beginReset(s *structs.Step, reset structs.Reset) {
	reset.Failed = s.Phase.Bad()
	if s.Kind == structs.KindTop {
		reset.Deciding = structs.DecidingChanges
	} else if s.Kind.IsBoundary() && !reset.WholeGroups {
		reset.Deciding = structs.DecidingDaemons
	}
	tx.withdrawGlobals(s)
	s.Reset, s.Mark = &reset, 0
	tx.header.Resetting++
	s.Stage, s.Phase, s.Message, s.FinishedAt = structs.StageAdmitting, structs.PhaseRunning, "", 0
	s.Outputs, s.Result, s.Execution, s.Halting = nil, nil, structs.Execution{}, structs.Halting{}
	s.Failing, s.Notified, s.Problem, s.OutputArtifacts, s.Waited = 0, 0, "", nil, nil
	if s.Kind == structs.KindRetry {
		s.FirstCounted, s.RanAt = s.Attempts()-1, tx.Now
	} else {
		s.SetNextChild(0)
	}
	if s.Kind == structs.KindStepGroup || s.Kind == structs.KindLoop {
		s.Stage = structs.StageOpen // These are never admitted.
	}
}

func (tx *txn) endReset(s *structs.Step) {
	if s.Reset != nil {
		s.Reset = nil
		tx.header.Resetting--
	}
}

// resetChildren carries out the fates of a step's children, if it is being reset, and reports whether that is done.
// It first goes backwards over them and erases, so that a stop at any point leaves no step without those that it depends on.
// It then waits for the daemons that they need, and goes forwards to reopen them.
func (tx *txn) resetChildren(s *structs.Step) bool {
	if s.Reset == nil {
		return true
	}
	reset := new(*s.Reset)
	s.Reset = reset
	if done := tx.decideFates(s); !done {
		return false
	}
	for reset.At < 2*s.Width {
		if reset.At == s.Width {
			if ready := tx.reviveDaemons(s); !ready {
				return false
			}
		}
		if reset.At >= s.Width {
			tx.reopenChild(s, reset.At-s.Width)
		} else if done := tx.clearChild(s, s.Width-1-reset.At); !done {
			tx.visitLater(s.Seq)
			return false
		}
		reset.At++
		if reset.At < 2*s.Width && tx.Spent() {
			tx.visitLater(s.Seq)
			return false
		}
	}
	// A Steps step goes on after its last group that is left.
	for s.Kind == structs.KindSteps && s.Unstarted() > 0 && tx.read(s.ChildSeq(s.NextChild())) != nil {
		s.SetNextChild(s.NextChild() + 1)
	}
	if s.Kind == structs.KindLoop && s.Items.Count != 0 {
		s.Width = s.Items.Count
	}
	tx.endReset(s)
	return true
}

// clearChild erases as much of a child as its fate asks for, and reports whether the plan had room for that.
func (tx *txn) clearChild(parent *structs.Step, position int) bool {
	seq := parent.ChildSeq(position)
	fate := tx.fateOf(parent, tx.read(seq))
	if fate == structs.FateKeep {
		return true
	}
	child := tx.edit(seq)
	switch fate {
	case structs.FateErase:
		child.Mark = structs.MarkRestart // A stop may leave it half erased, and the next retry must finish that.
		return tx.erase(child)
	case structs.FateReopen:
		return tx.eraseBlock(child.FirstHook, child.Hooks)
	}
	for position := range child.Hooks {
		if hook := tx.read(child.HookSeq(position)); hook != nil && tx.rerunsOnClose(hook) {
			if done := tx.erase(hook); !done {
				return false
			}
		}
	}
	return true
}

// reopenChild has a child that was neither kept nor erased run again: only its hooks, or else all that is reset in it.
func (tx *txn) reopenChild(parent *structs.Step, position int) {
	seq := parent.ChildSeq(position)
	fate := tx.fateOf(parent, tx.read(seq))
	if fate == structs.FateKeep || fate == structs.FateErase {
		return
	}
	s := tx.edit(seq)
	parent.Count(s.Phase, -1)
	parent.Open++
	if fate == structs.FateClose {
		s.Stage, s.Mark, s.Notified = structs.StageClosing, 0, 0
	} else {
		tx.beginReset(s, structs.Reset{WholeGroups: parent.Reset.WholeGroups})
	}
	// A step group or a loop is open already, and has no inputs.
	if s.Stage == structs.StageAdmitting {
		if err := tx.eval().RenewInputs(s); err != nil {
			tx.finishWithError(s, err)
		}
	}
	tx.visit(s)
}

// erase removes a settled step and all below it, bottom-up, and reports whether the plan had room for that.
func (tx *txn) erase(s *structs.Step) bool {
	if done := tx.eraseBlock(s.FirstHook, s.Hooks); !done {
		return false
	}
	// Erasing an attempt points First at the previous one, so a retry step needs a round for each.
	for again := true; again; again = s.Kind == structs.KindRetry && s.Width > 0 {
		if done := tx.eraseBlock(s.First, s.Width); !done {
			return false
		}
		s = tx.read(s.Seq)
	}
	if s.Kind.Counts() && !s.Hidden {
		tx.header.Tasks--
		if s.Phase == structs.PhaseSucceeded {
			tx.header.TasksDone--
		}
		tx.header.OwnProgress = tx.header.OwnProgress.Plus(s.OwnProgress(), -1)
	}
	tx.countClaimUses(s, -1)
	tx.withdrawGlobals(s)
	tx.remove(s)
	if s.Role == structs.RoleChild {
		parent := tx.edit(s.Parent)
		parent.Count(s.Phase, -1)
		forgetAttempt(parent, s)
	}
	return true
}

func (tx *txn) eraseBlock(first structs.Seq, width int) bool {
	for end := first + structs.Seq(width); first < end; {
		s := state.First(tx.Draft.Block(tx.header.ID, first, int(end-first)))
		if s == nil {
			break
		}
		first = s.Seq + 1
		if done := tx.erase(s); !done || tx.Spent() {
			return false
		}
	}
	return true
}

// fateOf says what a manual retry does to a child of a step that is being reset. child is nil if there is none at that position.
func (tx *txn) fateOf(parent, child *structs.Step) structs.Fate {
	switch reset := parent.Reset; {
	case child == nil:
		return structs.FateKeep
	case reset.Fates != nil:
		return reset.Fates[child.Position]
	case reset.WholeGroups && parent.Kind == structs.KindStepGroup:
		return structs.FateErase
	case child.Mark.Reruns() || (reset.Failed && (child.Phase.Bad() || child.Cut)):
		return tx.eraseOrReopen(child, reset)
	case child.Mark == structs.MarkClose || parent.Kind == structs.KindTop:
		return structs.FateClose
	default:
		return structs.FateKeep
	}
}

// eraseOrReopen returns the fate of a step that must run again. It is reopened if there may be something in it to keep.
func (tx *txn) eraseOrReopen(s *structs.Step, reset *structs.Reset) structs.Fate {
	switch {
	case s.Mark == structs.MarkRestart || s.Succeeded+s.Failed+s.Errored == 0 || (reset.WholeGroups && s.Kind == structs.KindLoop):
		return structs.FateErase
	case s.Kind == structs.KindRetry:
		return tx.eraseOrReopen(tx.read(s.First), reset)
	default:
		return structs.FateReopen
	}
}

// rerunsOnClose reports whether a hook runs again when its owner has FateClose.
func (tx *txn) rerunsOnClose(hook *structs.Step) bool {
	return hook.Mark == structs.MarkRestart || (hook.Parent == structs.EntrySeq && tx.eval().Call(hook).Name == spec.ExitHook)
}

// forecast has copies of steps as they will be once they are reset. It starts empty, and is valid within one plan.
type forecast map[structs.Seq]*structs.Step

// forecastFate tells the fate of any step, before the steps above it have been reset.
// It does not foresee that a daemon's users run again.
func (tx *txn) forecastFate(s *structs.Step, asReset forecast) structs.Fate {
	parent, above := tx.read(s.Parent), structs.FateReopen
	if parent.Kind == structs.KindTop {
		asReset[parent.Seq] = parent
	} else {
		above = tx.forecastFate(parent, asReset)
	}
	switch isHook := s.Role != structs.RoleChild; {
	case above == structs.FateErase, isHook && above == structs.FateReopen, isHook && above == structs.FateClose && tx.rerunsOnClose(s):
		return structs.FateErase
	case above != structs.FateReopen, parent.Kind == structs.KindRetry && parent.First != s.Seq:
		return structs.FateKeep
	}
	if asReset[parent.Seq] == nil {
		work, copied := tx.Work, new(*parent)
		copied.Reset = &structs.Reset{Failed: parent.Phase.Bad()}
		copied.Reset.Fates = tx.boundaryFates(copied)
		asReset[parent.Seq] = copied
		// This counts as one read. Each plan must do it again, so its full cost could leave a wide DAG no allowance to get on with.
		tx.Work = work + planning.ReadWork
	}
	return tx.fateOf(asReset[parent.Seq], s)
}

// boundaryFates returns the fates of all children of a Steps or DAG step, since those depend on each other. It is nil for other steps.
func (tx *txn) boundaryFates(s *structs.Step) []structs.Fate {
	if !s.Kind.IsBoundary() {
		return nil
	}
	children := make([]*structs.Step, s.Width)
	for position := range children {
		children[position] = tx.read(s.ChildSeq(position))
	}
	if s.Kind == structs.KindSteps {
		return tx.spreadFates(s, children, nil)
	}
	tolerated := tx.toleratedTasks(s, children)
	fates := tx.spreadFates(s, children, tolerated)

	// A failure cannot be tolerated after all if keeping it would fail the DAG again, with nothing run.
	selection, _ := tx.eval().Selection(s)
	fatal, changed := make([]bool, s.Width), false
	for _, position := range selection.Targets {
		fatal[position] = true
	}
	inherits := func(next int) bool { return fatal[next] && !ran(children[next]) }
	for position, task := range slices.Backward(tx.eval().Template(s).Tasks) {
		kept := fates[position] == structs.FateKeep || fates[position] == structs.FateClose
		fatal[position] = kept && countsAsFailure(task, children[position]) && (fatal[position] || slices.ContainsFunc(task.Dependents, inherits))
		if fatal[position] && tolerated[position] {
			tolerated[position], changed = false, true
		}
	}
	if changed {
		return tx.spreadFates(s, children, tolerated)
	}
	return fates
}

// spreadFates has the children run again that are marked or have failed, and erases all that follow them.
func (tx *txn) spreadFates(s *structs.Step, children []*structs.Step, tolerated []bool) []structs.Fate {
	template, fates := tx.eval().Template(s), make([]structs.Fate, s.Width)
	changes := func(position int) bool { return fates[position] != structs.FateKeep }
	dead := func(position int) bool { return isDeadDaemon(children[position]) }
	for position, child := range children {
		switch {
		case child == nil,
			s.Kind == structs.KindSteps && position > 0 && changes(position-1),
			s.Kind == structs.KindDAG && slices.ContainsFunc(template.Tasks[position].Dependencies, changes),
			s.Kind == structs.KindDAG && child.Phase == structs.PhaseOmitted && slices.ContainsFunc(template.Tasks[position].Dependencies, dead):
			fates[position] = structs.FateErase
		case dead(position) && child.Kind != structs.KindLoop:
			fates[position] = structs.FateKeep // reviveDaemons starts it again in place.
		case child.Mark.Reruns(),
			s.Reset.Failed && child.Phase.Bad() && (tolerated == nil || !tolerated[position]),
			s.Reset.Failed && child.Cut && !child.Phase.Bad():
			fates[position] = tx.eraseOrReopen(child, s.Reset)
			if s.Reset.WholeGroups && tx.eval().Compare(child, true).Mark == structs.MarkRestart {
				fates[position] = structs.FateErase
			}
		case child.Mark == structs.MarkClose:
			fates[position] = structs.FateClose
		}
	}
	return fates
}

// toleratedTasks says of each task of a DAG whether the workflow went past it, so that even its failure is kept.
// That is so if some task after it succeeded, and its outcome keeps no target from succeeding.
func (tx *txn) toleratedTasks(dag *structs.Step, children []*structs.Step) []bool {
	template := tx.eval().Template(dag)
	selection, _ := tx.eval().Selection(dag)
	passed, blocks, tolerated := make([]bool, dag.Width), make([]bool, dag.Width), make([]bool, dag.Width)
	for _, position := range selection.Targets {
		s := children[position]
		blocks[position] = s == nil || !continuesOn(template.Tasks[position], s.Phase)
	}
	for position, task := range slices.Backward(template.Tasks) {
		for _, next := range task.Dependents {
			after := children[next]
			passed[position] = passed[position] || passed[next] || (after != nil && after.Phase == structs.PhaseSucceeded && ran(after))
			if blocks[next] && (after == nil || !ran(after)) && !letsRun(task, children[position], template.Tasks[next]) {
				blocks[position] = true
			}
		}
		tolerated[position] = passed[position] && !blocks[position]
	}
	return tolerated
}

// letsRun reports whether a task's outcome lets a dependent run, if all operands about other tasks are true.
func letsRun(task *program.Call, s *structs.Step, dependent *program.Call) bool {
	switch {
	case s == nil:
		return false
	case dependent.Depends == nil:
		return hasResult(task, s, lang.Bare)
	default:
		return dependent.Depends.Eval(func(o lang.Operand) bool { return o.Task != task.Name || hasResult(task, s, o.Result) })
	}
}
