package scheduler

import (
	"fmt"
	"slices"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/structs"
)

// A template with a retryStrategy becomes a retry step, whose children are its attempts. First points at the latest attempt,
// and each attempt at the one before. manual_retry.go has `weir retry`.

func (tx *txn) isAttempt(s *structs.Step) bool {
	return s.Role == structs.RoleChild && s.Parent != 0 && tx.read(s.Parent).Kind == structs.KindRetry
}

func (tx *txn) startAttempt(s *structs.Step) {
	attempt, err := tx.newAttempt(s)
	if err != nil {
		tx.skip(attempt, structs.PhaseError, err.Error())
	}
	tx.visit(attempt)
}

// newAttempt gives a retry step its next attempt. It adds that step even if it cannot be set up, so that it can show why.
func (tx *txn) newAttempt(s *structs.Step) (*structs.Step, error) {
	number, previous := s.Attempts(), s.First
	if number == 0 {
		s.RanAt = tx.Now
	}
	s.First, s.Width = tx.reserveSeqs(1), 1
	s.SetAttempts(number + 1)
	attempt := tx.newChild(s, 0, fmt.Sprintf("(%d)", number))
	attempt.Position, attempt.Previous, attempt.ByRef = number, previous, s.ByRef
	attempt.Waited, s.Waited = s.Waited, nil
	attempt.Kind, attempt.Template, attempt.WantsResult = kindOf(tx.eval().Template(s)), s.Template, s.WantsResult
	if number > 0 {
		tx.inheritFailures(attempt, tx.read(previous))
	}

	if err := tx.eval().InheritInputs(attempt, s); err != nil {
		return attempt, err
	}
	if err := tx.makeReady(attempt); err != nil || number == 0 {
		return attempt, err
	}
	end, err := tx.eval().RetryDeadline(s)
	shortenDeadline(attempt, end, eval.MaxDurationExceeded)
	return attempt, err
}

// forgetAttempt makes the previous attempt the latest, if the removed step s was an attempt.
func forgetAttempt(parent, s *structs.Step) {
	if s.Role == structs.RoleChild && parent.Kind == structs.KindRetry {
		parent.First, parent.Width = s.Previous, min(s.Position, 1)
		parent.SetAttempts(s.Position)
	}
}

// advanceRetry decides, once an attempt has ended, whether another follows.
func (tx *txn) advanceRetry(s *structs.Step, halt *structs.Halt) {
	if s.Open > 0 {
		return
	}
	switch last := tx.read(s.First); {
	case last != nil && last.Phase == structs.PhaseSucceeded:
		tx.finishRetry(s, "")
	case halt != nil:
		tx.cancel(s, halt)
	case s.Cut: // The latest attempt ran out of time before it was admitted.
		s.Cut = false
		tx.finishRetry(s, eval.MaxDurationExceeded)
	default:
		tx.followStrategy(s, last)
	}
}

// followStrategy retries a failed attempt, at once or after a backoff, or else ends the retry step.
func (tx *txn) followStrategy(s, last *structs.Step) {
	if last.Kind.IsBoundary() && slices.ContainsFunc(tx.failedTasks(last), func(task *structs.Step) bool { return task.Interrupted }) {
		last = tx.edit(last.Seq)
		last.Interrupted = true
	}
	switch next, err := tx.eval().Retry(s, last); {
	case err != nil:
		tx.finishWithError(s, err)
	case !next.Again:
		tx.finishRetry(s, next.Message)
	case next.NotBefore > tx.Now:
		// After the backoff the step is admitted afresh. If it keeps its locks it must keep its slot too,
		// or a step that waits for those locks could take the slot, and the two would deadlock.
		if !s.Locked || !tx.eval().HoldsLocks(s) {
			tx.release(s)
		}
		tx.beginBackoff(s, next.NotBefore)
		s.Stage, s.Message = structs.StageAdmitting, next.Message
	default:
		tx.startAttempt(s)
	}
}

// finishRetry ends a retry step with the outputs of its last attempt, and the phase of the last that was not omitted.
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
