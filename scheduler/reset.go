package scheduler

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// flip takes a finished step back to before its admission, with its children as they are.
// Each is reset once it is open again, so reopening goes top-down and honours every limit and lock.
func (r *run) flip(s *structs.Step, reset structs.Reset) {
	reset.Failed = s.Phase.Bad()
	if s.Kind == structs.KindTop {
		reset.Deciding = structs.DecidingChanges
	} else if s.Kind.IsBoundary() && !reset.WholeGroups {
		reset.Deciding = structs.DecidingDaemons
	}
	r.withdraw(s)
	s.Reset, s.Mark = &reset, 0
	r.header.Resetting++
	s.Stage, s.Phase, s.Message, s.FinishedAt = structs.StageAdmitting, structs.PhaseRunning, "", 0
	s.Outputs, s.Result, s.Execution, s.Halting = nil, nil, structs.Execution{}, structs.Halting{}
	s.Failing, s.Notified, s.Problem, s.OutputArtifacts, s.Waited = 0, 0, "", nil, nil
	switch s.Kind {
	case structs.KindRetry:
		s.FirstCounted, s.RanAt = s.Next-1, r.Now
	case structs.KindStepGroup, structs.KindLoop:
		s.Stage, s.Next = structs.StageOpen, 0
	default:
		s.Next = 0
	}
}

func (r *run) endReset(s *structs.Step) {
	if s.Reset != nil {
		s.Reset = nil
		r.header.Resetting--
	}
}

// reset deals with the children of a reopened step, and reports whether that is done. It erases on the way back
// over them, so that a stop at any point leaves no step without those that it depends on, and reopens on the way forward.
// In between it waits for the daemons that those need.
func (r *run) reset(s *structs.Step) bool {
	s.Reset = new(*s.Reset)
	reset := s.Reset
	if !r.decide(s) {
		return false
	}
	for reset.At < 2*s.Width {
		if reset.At == s.Width && !r.reviveDaemons(s) {
			return false
		}
		back, position := reset.At < s.Width, max(s.Width-1-reset.At, reset.At-s.Width)
		if child := r.peek(s.First + structs.Seq(position)); child != nil {
			switch fate := r.fate(s, child); {
			case fate == structs.FateKeep:
			case back && !r.clear(child.Seq, fate):
				r.later(s.Seq)
				return false
			case !back && fate != structs.FateErase:
				r.reopen(s, r.step(child.Seq), fate)
			}
		}
		reset.At++
		if r.pause(s, reset.At < 2*s.Width) {
			return false
		}
	}
	if s.Kind == structs.KindSteps {
		for s.Next < s.Width && r.peek(s.First+structs.Seq(s.Next)) != nil {
			s.Next++
		}
	}
	if s.Kind == structs.KindLoop && s.Items.Count != 0 {
		s.Width = s.Items.Count
	}
	r.endReset(s)
	return true
}

// clear removes what a child's fate asks for, and reports whether that is done.
func (r *run) clear(seq structs.Seq, fate structs.Fate) bool {
	child := r.step(seq)
	switch fate {
	case structs.FateErase:
		child.Mark = structs.MarkRestart // in case a stop leaves it half erased
		return r.erase(child)
	case structs.FateClose:
		for position := range child.Hooks {
			if hook := r.peek(child.FirstHook + structs.Seq(position)); hook != nil && r.runsOnClose(hook) && !r.erase(hook) {
				return false
			}
		}
		return true
	default:
		return r.eraseBlock(child.FirstHook, child.Hooks)
	}
}

func (r *run) reopen(parent, s *structs.Step, fate structs.Fate) {
	parent.Count(s.Phase, -1)
	parent.Open++
	if fate == structs.FateClose {
		s.Stage, s.Mark, s.Notified = structs.StageClosing, 0, 0
		r.visit(s)
		return
	}
	r.flip(s, structs.Reset{WholeGroups: parent.Reset.WholeGroups})
	// A step group or a loop is open already, and has no inputs.
	if s.Stage == structs.StageAdmitting {
		if err := r.eval().RenewInputs(s); err != nil {
			r.finish(s, structs.PhaseError, err.Error())
		}
	}
	r.visit(s)
}

// erase removes a settled step and all below it, bottom-up, and reports whether the plan had room for that.
func (r *run) erase(s *structs.Step) bool {
	if !r.eraseBlock(s.FirstHook, s.Hooks) {
		return false
	}
	// Erasing a retry step's attempt makes the one before its block.
	for again := true; again; again = s.Kind == structs.KindRetry && s.Width > 0 {
		if !r.eraseBlock(s.First, s.Width) {
			return false
		}
		s = r.peek(s.Seq)
	}
	if s.Kind.Counts() && !s.Hidden {
		r.header.Tasks--
		if s.Phase == structs.PhaseSucceeded {
			r.header.TasksDone--
		}
		r.header.OwnProgress = r.header.OwnProgress.Plus(s.OwnProgress(), -1)
	}
	r.countClaimUses(s, -1)
	r.withdraw(s)
	r.remove(s)
	if s.Role == structs.RoleChild {
		parent := r.step(s.Parent)
		parent.Count(s.Phase, -1)
		forgetAttempt(parent, s)
	}
	return true
}

func (r *run) eraseBlock(first structs.Seq, width int) bool {
	for end := first + structs.Seq(width); first < end; {
		s := state.First(r.Draft.Block(r.header.ID, first, int(end-first)))
		if s == nil {
			break
		}
		first = s.Seq + 1
		if !r.erase(s) || r.Spent() {
			return false
		}
	}
	return true
}
