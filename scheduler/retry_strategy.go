package scheduler

import (
	"fmt"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/structs"
)

// startAttempt gives a retry step its next child.
func (r *run) startAttempt(s *structs.Step) {
	attempt, err := r.newAttempt(s)
	if err != nil {
		r.skip(attempt, structs.PhaseError, err.Error())
	}
	r.visit(attempt)
}

// newAttempt adds the step even if it cannot be set up, so that it can show why.
func (r *run) newAttempt(s *structs.Step) (*structs.Step, error) {
	c := r.eval()
	number, previous := s.Next, s.First
	if number == 0 {
		s.RanAt = r.Now
	}
	s.First, s.Width, s.Next = r.reserve(1), 1, number+1
	attempt := r.newChild(s, 0, fmt.Sprintf("(%d)", number))
	attempt.Position, attempt.Previous, attempt.ByRef = number, previous, s.ByRef
	attempt.Waited, s.Waited = s.Waited, nil
	attempt.Kind, attempt.Template, attempt.WantsResult = kindOf(c.Template(s)), s.Template, s.WantsResult

	err := r.instantiate(attempt, c.InheritInputs(attempt, s))
	if err == nil && number > 0 {
		var end structs.Time
		end, err = c.LastChance(s)
		limit(attempt, end, eval.MaxDurationExceeded)
	}
	return attempt, err
}

// advanceRetry judges an attempt that has ended.
func (r *run) advanceRetry(s *structs.Step, halt *structs.Halt) {
	if s.Open > 0 {
		return
	}
	last := r.peek(s.First)
	if last != nil && last.Phase == structs.PhaseSucceeded {
		r.finishRetry(s, "")
		return
	}
	if halt != nil {
		r.withhold(s, halt)
		return
	}
	if s.Cut {
		// Its latest attempt ran out of time before it was admitted.
		s.Cut = false
		r.finishRetry(s, eval.MaxDurationExceeded)
		return
	}
	next, err := r.eval().Retry(s, last)
	switch {
	case err != nil:
		r.finish(s, structs.PhaseError, err.Error())
	case !next.Again:
		r.finishRetry(s, next.Message)
	case next.NotBefore > r.Now:
		// The step is admitted afresh afterwards. If it keeps its locks it keeps its slot too, or it could come to wait
		// for a slot that a waiter for those locks has.
		if !s.Locked || !r.eval().HoldsLocks(s) {
			r.release(s)
		}
		r.beginBackoff(s, next.NotBefore)
		s.Stage, s.Message = structs.StageAdmitting, next.Message
	default:
		r.startAttempt(s)
	}
}

// finishRetry ends a retry step with the phase and the outputs of its last attempt.
func (r *run) finishRetry(s *structs.Step, message string) {
	last := r.peek(s.First)
	s.Outputs, s.Result, s.ExitCode = last.Outputs, last.Result, last.ExitCode
	s.OutputArtifacts, s.Ready = last.OutputArtifacts, last.Ready
	phase := last.Phase
	if phase == structs.PhaseOmitted && last.Position > 0 {
		phase = r.peek(last.Previous).Phase
	}
	r.finish(s, phase, message)
}
