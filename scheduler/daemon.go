package scheduler

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
)

// A daemon that is ready has done its part, so its step settles as a success and the steps after it go on. But it is Serving:
// its allocation lives, users see it as Running, and its scope does not close until it is gone.

// scopeOf returns the step that a daemon serves: the template around it, or else the workflow.
func (tx *txn) scopeOf(daemon *structs.Step) *structs.Step {
	return tx.edit(cmp.Or(daemon.Boundary, structs.TopSeq))
}

// daemonReady handles a node's report that a daemon has come up.
func (tx *txn) daemonReady(s *structs.Step, report *structs.AllocationReport) {
	s.Ready, s.Address = true, report.Address
	s.OwnNetwork = report.OwnNetwork || (tx.Draft.Node(s.Node).Abilities == 0 && isOnBridge(s))
	if s.Serving {
		tx.Cluster.Unpinning = true
		// The daemon was started again, and a manual retry of its scope may be waiting for it.
		if scope := tx.scopeOf(s); scope.Reset != nil {
			tx.visitLater(scope.Seq)
		}
		return
	}
	if !s.WorkflowSlot {
		tx.reclaimSlot()
	}
	deadlines := s.Deadlines
	tx.beginServing(s)
	tx.finish(s, structs.PhaseSucceeded, "")
	s.Deadlines = deadlines // They still apply, though finish has cleared them.
}

// isOnBridge tells whether a daemon of the first release has a network of its own. That release did not say, but only docker gave one.
func isOnBridge(s *structs.Step) bool {
	return s.Ready && s.Driver == "docker" && !structs.IsLoopback(s.Address)
}

func (tx *txn) beginServing(s *structs.Step) {
	s.Serving = true
	scope := tx.scopeOf(s)
	scope.Daemons = append(slices.Clip(scope.Daemons), s.Seq)
}

func (tx *txn) endServing(s *structs.Step) {
	tx.release(s)
	tx.Cluster.Unpinning = true
	scope := tx.scopeOf(s)
	scope.Daemons = slices.DeleteFunc(slices.Clone(scope.Daemons), func(seq structs.Seq) bool { return seq == s.Seq })
	tx.visitLater(scope.Seq)
	s.Serving, s.FinishedAt, s.Message = false, tx.Now, ""
}

// visitDaemon stops a Serving step that has been halted, and queues one for a node that is due to start again.
func (tx *txn) visitDaemon(s *structs.Step) {
	if s.Allocation != 0 {
		if s.Halt != nil {
			tx.stopTask(s, s.Halt.Message)
		}
		return
	}
	if halt := tx.haltOf(s); halt != nil {
		tx.daemonEnded(s, cmp.Or(halt.Phase, structs.PhaseFailed), halt.Message)
	} else if s.NotBefore == 0 && s.Waiter == nil {
		s.StartedAt = tx.Now
		if err := tx.queueTask(s, nil); err != nil {
			tx.failUnplaced(s, err)
		}
	}
}

// stopDaemons dismisses the daemons of a scope that has ended, and reports whether all are gone.
func (tx *txn) stopDaemons(scope *structs.Step) bool {
	const cause = "the steps that it served have ended"
	for _, seq := range scope.Daemons {
		if tx.read(seq).Dismissed {
			continue
		}
		s := tx.edit(seq)
		s.Dismissed, s.Deadlines = true, structs.Deadlines{}
		if s.Allocation != 0 {
			tx.stopTask(s, cause)
		} else {
			tx.endServing(s)
			s.Message = "not started: " + cause
			endMembers(s, tx.Now)
		}
		if tx.Spent() {
			tx.visitLater(scope.Seq)
			break
		}
	}
	return len(scope.Daemons) == 0
}

// daemonEnded takes back the success of a daemon that did not last until it was dismissed.
// Unless its retryStrategy starts it again, that fails its scope.
func (tx *txn) daemonEnded(s *structs.Step, phase structs.Phase, message string) {
	tx.endServing(s)
	if s.Dismissed || tx.ignoresSpec() {
		endMembers(s, tx.Now)
		return
	}
	tx.header.TasksDone--
	tx.changeOutcome(s, phase, message)
	endMembers(s, tx.Now)
	// called is the step that stands for the daemon's call: the daemon itself, or its retry step.
	scope, called := tx.scopeOf(s), s
	if tx.isAttempt(s) {
		called = tx.edit(s.Parent)
		if called.Phase != structs.PhaseSucceeded {
			return // The retry step has not seen the success yet, so it treats this like any failed attempt.
		}
		next, err := eval.Retry{Message: message}, error(nil)
		if !scope.Phase.Finished() && tx.haltOf(called) == nil {
			next, err = tx.eval().Retry(called, s)
		}
		switch {
		case err != nil:
			phase, next.Message = structs.PhaseError, err.Error()
		case next.Again:
			tx.retryDaemon(called, s, next)
			return
		}
		tx.changeOutcome(called, phase, next.Message)
	}
	if s.Boundary != 0 && called.Role == structs.RoleChild && !scope.Phase.Finished() && !continuesOn(tx.eval().Call(s), phase) {
		tx.markDead(called)
		message = planning.Clip("the daemon " + tx.header.DisplayName(s) + " ended: " + message)
		tx.halt(scope, structs.Halt{Mode: structs.HaltDrain, Phase: structs.PhaseFailed, Cause: s.Seq, Message: message})
		tx.failFast(called)
	}
}

// retryDaemon gives a daemon's retry step its next attempt. The steps after the daemon have already gone on, so the attempt
// is settled and Serving from the start. It takes no lock or slot, and has the last one's address until it has its own.
func (tx *txn) retryDaemon(retry, last *structs.Step, next eval.Retry) {
	s, err := tx.newAttempt(retry)
	tx.reveal(s)
	tx.beginServing(s)
	s.Stage, s.Phase, s.FinishedAt, s.Address = structs.StageSettled, structs.PhaseSucceeded, tx.Now, last.Address
	retry.Open--
	retry.Succeeded++
	tx.header.TasksDone++
	if err != nil {
		tx.haltWithError(s, structs.HaltStop, err)
	} else if next.NotBefore > tx.Now {
		tx.beginBackoff(s, next.NotBefore)
		s.Message = next.Message
	}
	tx.visitLater(s.Seq)
}

// changeOutcome gives a daemon's finished step another phase, and corrects its parent's counters.
func (tx *txn) changeOutcome(s *structs.Step, phase structs.Phase, message string) {
	if s.Stage == structs.StageSettled && s.Role == structs.RoleChild {
		parent := tx.edit(s.Parent)
		parent.Count(s.Phase, -1)
		parent.Count(phase, 1)
	}
	s.Phase, s.Message, s.Ready = phase, planning.Clip(message), false
}
