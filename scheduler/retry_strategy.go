package scheduler

import (
	"fmt"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/structs"
)

// startAttempt gives a retry step its next child.
func (tx *txn) startAttempt(s *structs.Step) {
	attempt, err := tx.newAttempt(s)
	if err != nil {
		tx.skip(attempt, structs.PhaseError, err.Error())
	}
	tx.visit(attempt)
}

// newAttempt adds the step even if it cannot be set up, so that it can show why.
func (tx *txn) newAttempt(s *structs.Step) (*structs.Step, error) {
	c := tx.eval()
	number, previous := s.Attempts(), s.First
	if number == 0 {
		s.RanAt = tx.Now
	}
	s.First, s.Width = tx.reserve(1), 1
	s.SetAttempts(number + 1)
	attempt := tx.newChild(s, 0, fmt.Sprintf("(%d)", number))
	attempt.Position, attempt.Previous, attempt.ByRef = number, previous, s.ByRef
	attempt.Waited, s.Waited = s.Waited, nil
	attempt.Kind, attempt.Template, attempt.WantsResult = kindOf(c.Template(s)), s.Template, s.WantsResult

	err := tx.instantiate(attempt, c.InheritInputs(attempt, s))
	if err == nil && number > 0 {
		var end structs.Time
		end, err = c.LastChance(s)
		limit(attempt, end, eval.MaxDurationExceeded)
	}
	return attempt, err
}

// advanceRetry judges an attempt that has ended.
func (tx *txn) advanceRetry(s *structs.Step, halt *structs.Halt) {
	if s.Open > 0 {
		return
	}
	last := tx.read(s.First)
	if last != nil && last.Phase == structs.PhaseSucceeded {
		tx.finishRetry(s, "")
		return
	}
	if halt != nil {
		tx.withhold(s, halt)
		return
	}
	if s.Cut {
		// Its latest attempt ran out of time before it was admitted.
		s.Cut = false
		tx.finishRetry(s, eval.MaxDurationExceeded)
		return
	}
	next, err := tx.eval().Retry(s, last)
	switch {
	case err != nil:
		tx.finish(s, structs.PhaseError, err.Error())
	case !next.Again:
		tx.finishRetry(s, next.Message)
	case next.NotBefore > tx.Now:
		// The step is admitted afresh afterwards. If it keeps its locks it keeps its slot too, or it could come to wait
		// for a slot that a waiter for those locks has.
		if !s.Locked || !tx.eval().HoldsLocks(s) {
			tx.release(s)
		}
		tx.beginBackoff(s, next.NotBefore)
		s.Stage, s.Message = structs.StageAdmitting, next.Message
	default:
		tx.startAttempt(s)
	}
}

// finishRetry ends a retry step with the phase and the outputs of its last attempt.
func (tx *txn) finishRetry(s *structs.Step, message string) {
	last := tx.read(s.First)
	s.Outputs, s.Result, s.ExitCode = last.Outputs, last.Result, last.ExitCode
	s.OutputArtifacts, s.Ready = last.OutputArtifacts, last.Ready
	phase := last.Phase
	if phase == structs.PhaseOmitted && last.Position > 0 {
		phase = tx.read(last.Previous).Phase
	}
	tx.finish(s, phase, message)
}
