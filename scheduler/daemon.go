package scheduler

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
)

// A daemon that is ready has done its part, so its step settles as a success and those after it go on. But it is Serving:
// its allocation lives, users see it Running, and the scope around it does not close until it is gone.

func (tx *txn) scopeOf(daemon *structs.Step) *structs.Step {
	return tx.edit(cmp.Or(daemon.Boundary, structs.TopSeq))
}

func (tx *txn) daemonReady(s *structs.Step, address string) {
	s.Ready, s.Address = true, address
	if s.Serving {
		if scope := tx.scopeOf(s); scope.Reset != nil {
			tx.visitLater(scope.Seq)
		}
		return
	}
	deadlines := s.Deadlines
	tx.serve(s)
	tx.finish(s, structs.PhaseSucceeded, "")
	s.Deadlines = deadlines
}

func (tx *txn) serve(s *structs.Step) {
	scope := tx.scopeOf(s)
	s.Serving, scope.Daemons = true, append(slices.Clip(scope.Daemons), s.Seq)
}

// tendDaemon is the visit of a step that serves.
func (tx *txn) tendDaemon(s *structs.Step) {
	if s.Allocation != 0 {
		if s.Halt != nil {
			tx.stopTask(s, s.Halt.Message)
		}
		return
	}
	if halt := tx.haltOf(s); halt != nil {
		tx.daemonEnded(s, cmp.Or(halt.Phase, structs.PhaseFailed), halt.Message)
	} else if s.NotBefore == 0 && s.Place == nil {
		s.StartedAt = tx.Now
		if err := tx.queuePod(s); err != nil {
			tx.daemonEnded(s, structs.PhaseError, err.Error())
		}
	}
}

// stopDaemons tells the daemons of a scope that has ended to stop, and reports whether all are gone.
func (tx *txn) stopDaemons(scope *structs.Step) bool {
	const cause = "the steps that it served have ended"
	for _, seq := range scope.Daemons {
		if tx.read(seq).Dismissed {
			continue
		}
		s := tx.edit(seq)
		s.Dismissed, s.Deadlines = true, (structs.Deadlines{})
		if s.Allocation != 0 {
			tx.stopTask(s, cause)
		} else {
			tx.endService(s)
			s.Message = "not started: " + cause
			endMembers(s, tx.Now)
		}
		if tx.yield(scope, true) {
			break
		}
	}
	return len(scope.Daemons) == 0
}

func (tx *txn) endService(s *structs.Step) {
	tx.release(s)
	scope := tx.scopeOf(s)
	scope.Daemons = slices.DeleteFunc(slices.Clone(scope.Daemons), func(seq structs.Seq) bool { return seq == s.Seq })
	tx.visitLater(scope.Seq)
	s.Serving, s.FinishedAt, s.Message = false, tx.Now, ""
}

// daemonEnded takes back the success of a daemon that did not last until it was dismissed.
// Unless its retryStrategy starts it again, that fails its scope.
func (tx *txn) daemonEnded(s *structs.Step, phase structs.Phase, message string) {
	tx.endService(s)
	if s.Dismissed || tx.ignoresSpec() {
		endMembers(s, tx.Now)
		return
	}
	tx.header.TasksDone--
	tx.revoke(s, phase, message)
	endMembers(s, tx.Now)
	scope, called := tx.scopeOf(s), s
	if tx.isAttempt(s) {
		// A retry step that has yet to hear of the success judges the failure like any other.
		called = tx.edit(s.Parent)
		if called.Phase != structs.PhaseSucceeded {
			return
		}
		next, err := eval.Retry{Message: message}, error(nil)
		if !scope.Phase.Finished() && tx.haltOf(called) == nil {
			next, err = tx.eval().Retry(called, s)
		}
		switch {
		case err != nil:
			phase, next.Message = structs.PhaseError, err.Error()
		case next.Again:
			tx.restartDaemon(called, s, next)
			return
		}
		tx.revoke(called, phase, next.Message)
	}
	if s.Boundary != 0 && called.Role == structs.RoleChild && !scope.Phase.Finished() && !excused(tx.eval().Call(s), phase) {
		tx.markDead(called)
		tx.halt(scope, structs.Halt{
			Mode: structs.HaltDrain, Phase: structs.PhaseFailed, Cause: s.Seq, Message: planning.Clip("the daemon " + tx.header.DisplayName(s) + " ended: " + message),
		})
		tx.failFast(called)
	}
}

// restartDaemon gives a daemon's retry step its next attempt. The steps above have closed and those after it have gone on,
// so it takes the place of the last: settled and Serving from the start, with no lock or slot, and at the old address until it has its own.
func (tx *txn) restartDaemon(retry, last *structs.Step, next eval.Retry) {
	s, err := tx.newAttempt(retry)
	tx.reveal(s)
	tx.serve(s)
	s.Stage, s.Phase, s.FinishedAt, s.Address = structs.StageSettled, structs.PhaseSucceeded, tx.Now, last.Address
	retry.Open--
	retry.Succeeded++
	tx.header.TasksDone++
	if err != nil {
		tx.halt(s, structs.Halt{Mode: structs.HaltStop, Phase: structs.PhaseError, Message: planning.Clip(err.Error())})
	} else if next.NotBefore > tx.Now {
		tx.beginBackoff(s, next.NotBefore)
		s.Message = next.Message
	}
	tx.visitLater(s.Seq)
}

func (tx *txn) revoke(s *structs.Step, phase structs.Phase, message string) {
	if s.Stage == structs.StageSettled && s.Role == structs.RoleChild {
		parent := tx.edit(s.Parent)
		parent.Count(s.Phase, -1)
		parent.Count(phase, 1)
	}
	s.Phase, s.Message, s.Ready = phase, planning.Clip(message), false
}
