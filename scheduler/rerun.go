package scheduler

import (
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/selector"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// rerun is the manual retry. It records the intent and reopens the top step; the reset follows from a cursor,
// so the call costs the same at any size.
func (r *run) rerun(e *msg.RetryEvent) *msg.Error {
	h, reset := r.header, structs.Reset{}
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
		if err := r.leaveArchive(); err != nil {
			return err
		}
	}
	stored := new(*r.Draft.Spec(h.ID))
	stored.Retries = append(slices.Clip(stored.Retries), structs.RetryRecord{
		At: r.Now, Phase: h.Phase, Message: h.Message, RestartSuccessful: e.RestartSuccessful, Selector: e.Selector,
		Parameters: r.parameterChanges(stored, e.Parameters),
	})
	r.Draft.Put(stored)

	h.Phase, h.Message, h.StartedAt, h.FinishedAt, h.FinishedIndex, h.ExpiresAt = structs.PhaseRunning, "", r.Now, 0, 0, 0
	h.Shutdown, h.Fault, h.Halted = "", "", false
	h.Retries++
	r.dropPurgedClaims()
	top := r.step(structs.TopSeq)
	r.flip(top, reset)
	if len(e.Parameters) > 0 {
		top.Review |= structs.ReviewParameters
	}
	r.Draft.Put(&structs.Cursor{Workflow: h.ID, Step: structs.TopSeq})
	r.retried = true
	return nil
}

func (r *run) parameterChanges(stored *structs.Spec, parameters []structs.NamedText) (changes []structs.ParameterChange) {
	for _, p := range parameters {
		change := structs.ParameterChange{Name: p.Name, To: p.Text}
		switch old := structs.FindParameter(stored.Parameters, p.Name); {
		case old == nil:
		case old.Hash != "" && r.header.Chunks > 0:
			change.From = new("...")
		default:
			change.From = new(planning.Clip(r.Draft.Text(r.header.ID, old.Value)))
		}
		changes = append(changes, change)
	}
	return changes
}

// adopt makes a new workflow a retry of another's run.
func (r *run) adopt(copied *structs.Copy) {
	h, top := r.header, r.step(structs.TopSeq)
	h.Tasks, h.TasksDone, h.LastSeq = copied.Header.Tasks, copied.Header.TasksDone, copied.Header.LastSeq
	h.OwnProgress, h.Bytes = copied.Header.OwnProgress, copied.Header.Bytes
	for _, data := range copied.Chunks {
		r.addChunk(data)
	}
	top.Children, top.Phase, top.ClaimUses = copied.Top.Children, copied.Top.Phase, copied.Top.ClaimUses
	r.flip(top, structs.Reset{})
	top.Phase, top.Review = structs.PhasePending, structs.ReviewAll|copied.Top.Review
	if copied.NewParameters {
		top.Review |= structs.ReviewParameters
	}
	// Reading the parameters keeps some of these. A large one cannot be read until the chunks are unpacked.
	stored := new(*r.Draft.Spec(h.ID))
	stored.Parameters = slices.DeleteFunc(slices.Clone(copied.Parameters), func(p structs.Parameter) bool { return p.Hash != "" })
	r.Draft.Put(stored)
}

// prepareReset does what a retry must before the workflow takes its locks, and reports whether that is done.
func (r *run) prepareReset(top *structs.Step) bool {
	top.Reset = new(*top.Reset)
	reset := top.Reset
	if reset.MatchAt == 0 {
		reset.MatchAt = structs.EntrySeq
		// Parameters that have been read stay as they are, whatever has become of their sources.
		if len(r.Draft.Spec(r.header.ID).Overrides()) > 0 || r.peek(structs.EntrySeq) == nil {
			r.readParameters()
		}
	}
	picks, _ := selector.Parse(reset.Selector)
	hasGlobals := r.hasGlobals()
	for (reset.Selector != "" || hasGlobals) && top.Halt == nil {
		s := state.First(r.Draft.Steps(r.header.ID, reset.MatchAt))
		if s == nil {
			reset.Selector = ""
			break
		}
		reset.MatchAt, r.Work = s.Seq+1, r.Work+planning.ReadWork
		if reset.Selector != "" && picks.Matches(r.Draft.Reader, r.header, s) && s.Restartable(r.peek) {
			r.markBelow(structs.TopSeq, s, structs.MarkRestart)
		}
		r.republish(s)
		if r.pause(top, true) {
			return false
		}
	}
	return top.Halt == nil
}

// markBelow marks a step, and has those between it and root reopened. To restart an attempt is to restart its retry step.
// A hook runs again as a whole, and its owner stays.
func (r *run) markBelow(root structs.Seq, s *structs.Step, mark structs.Mark) {
	if mark == structs.MarkRestart && r.isAttempt(s) {
		s = r.peek(s.Parent)
	}
	for {
		above := structs.MarkReopen
		if s.Role != structs.RoleChild {
			mark, above = structs.MarkRestart, structs.MarkClose
		}
		r.step(s.Seq).Mark = mark
		s, mark = r.peek(s.Parent), above
		if s.Seq == root || s.Mark.Reruns() {
			return
		}
	}
}

func (p *pass) retryWorkflow(e msg.RetryEvent) msg.Outcome {
	return p.act(e.WorkflowRef, func(r *run) *msg.Error { return r.rerun(&e) })
}
