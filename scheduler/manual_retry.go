package scheduler

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/selector"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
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
		}
		if err := tx.recordRetry(e); err != nil {
			return err
		}
		h.Phase, h.Message, h.StartedAt, h.FinishedAt, h.FinishedIndex, h.ExpiresAt = structs.PhaseRunning, "", tx.Now, 0, 0, 0
		h.Shutdown, h.Fault, h.Halted, h.HasTTL = "", "", false, false
		h.Retries++
		// The claims that went with their nodes are made anew.
		tx.dropOwnClaims(tx.isLost)
		tx.beginReset(tx.top(), reset)
		if len(e.Parameters) > 0 {
			tx.top().Review |= structs.ReviewParameters
		}
		tx.Draft.Put(&structs.Cursor{Workflow: h.ID, Step: structs.TopSeq})
		tx.acceptedRetry = true
		return nil
	})
}

// recordRetry takes the workflow out of the archive, and adds a retry to its history, which is also where its new parameters are read from.
// If it refuses the retry, it changes nothing.
func (tx *txn) recordRetry(e msg.RetryEvent) *msg.Error {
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
	before := stored.RetryBytes()
	stored.Retries = append(slices.Clip(stored.Retries), record)
	if err := cmp.Or(
		limits.ManualRetries.Check("the number of retries of workflow "+h.Name, len(stored.Retries)),
		limits.RetryHistoryBytes.Check("the history of the retries of workflow "+h.Name, stored.RetryBytes()),
	); err != nil {
		return msg.Errorf(msg.CodeTooLarge, "%v; `weir resubmit --memoized` goes on in a new workflow, and keeps what has succeeded", err)
	}
	if h.Archived {
		if err := tx.leaveArchive(); err != nil {
			return err
		}
	}
	// As with steps, only whole KiB count.
	h.Bytes += (stored.RetryBytes()>>10 - before>>10) << 10
	tx.Draft.Put(&stored)
	return nil
}

// continueFrom makes a new workflow a retry of a packed copy of another.
func (tx *txn) continueFrom(copied *structs.Copy) {
	h, top := tx.header, tx.top()
	h.Tasks, h.TasksDone, h.LastSeq = copied.Header.Tasks, copied.Header.TasksDone, copied.Header.LastSeq
	h.OwnProgress, h.Bytes, h.SplicedBytes = copied.Header.OwnProgress, copied.Header.Bytes, copied.Header.SplicedBytes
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
			if step.Seq == structs.EntrySeq {
				tx.refreshOwnClaims()
			}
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
	s.Outputs, s.Result, s.Execution = nil, nil, structs.Execution{}
	s.ForgetHalts()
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
	if s.Kind.CountsAsTask() && !s.Hidden {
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
