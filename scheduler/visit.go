package scheduler

import (
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/scheduler/locking"
	"github.com/weirflow/weir/structs"
)

// visit takes a step as far as it can go. It looks only at the state, never at what caused the visit,
// so a visit too many is harmless and any leader can carry on where another stopped.
func (tx *txn) visit(s *structs.Step) {
	if done := tx.unpack(s); !done {
		return
	}
	tx.expireDeadlines(s)
	if s.Serving {
		tx.visitDaemon(s)
	}
	for {
		stage := s.Stage
		switch stage {
		case structs.StageBlocked, structs.StageAdmitting:
			if halt := tx.haltOf(s); halt != nil {
				tx.cancel(s, halt)
			} else if stage == structs.StageAdmitting {
				tx.admit(s, 0)
			}
			if s.Stage == structs.StageAdmitting && !s.Hidden && s.Reset == nil {
				tx.runHooks(s)
			}
		case structs.StageOpen:
			tx.advance(s)
		case structs.StageClosing:
			tx.alertWatchers(s)
			tx.runHooks(s)
			if daemonsGone := tx.stopDaemons(s); daemonsGone && s.OpenHooks == 0 {
				s.Stage = structs.StageNotifying
			}
		case structs.StageNotifying:
			if done := tx.notifyDependents(s); done {
				tx.settle(s)
			}
		case structs.StageSettled:
			if s.Kind == structs.KindTop {
				tx.tidyFinishedWorkflow(s)
			}
		}
		if s.Stage == stage || tx.read(s.Seq) == nil {
			return
		}
	}
}

// open begins the work of a step that has been admitted.
func (tx *txn) open(s *structs.Step) {
	s.Stage, s.Phase, s.Message = structs.StageOpen, structs.PhaseRunning, ""
	tx.alertWatchers(s)
	if finished := tx.finishFromCache(s); finished {
		return
	}
	var err error
	switch s.Kind {
	case structs.KindTop:
		tx.openTop(s)
	case structs.KindPod:
		s.Phase = structs.PhasePending
		err = tx.queueTask(s, nil)
	case structs.KindSuspend:
		err = tx.openSuspend(s)
	case structs.KindSteps, structs.KindDAG:
		err = tx.openBoundary(s)
	case structs.KindRetry:
		if s.Reset == nil {
			tx.startAttempt(s)
		}
	}
	if err != nil {
		tx.finishWithError(s, err)
	}
}

// advance does what an open step can do now.
func (tx *txn) advance(s *structs.Step) {
	tx.runHooks(s)
	halt := tx.haltOf(s)
	switch s.Kind {
	case structs.KindPod:
		tx.alertWatchers(s)
		tx.advanceTask(s, halt)
		return
	case structs.KindSuspend:
		tx.advanceSuspend(s, halt)
		return
	case structs.KindTop, structs.KindStepGroup:
		tx.testWatchers(s)
	}
	if done := tx.propagateHalt(s, halt); !done {
		return
	}
	tx.serveGate(s)
	if s.Reset != nil && halt != nil {
		if s.Open == 0 {
			tx.cancel(s, halt)
		}
		return
	}
	if done := tx.resetChildren(s); !done {
		return
	}
	switch {
	case s.Kind == structs.KindTop:
		tx.advanceTop(s)
	case tx.ignoresSpec():
		if s.Open == 0 {
			tx.finishHalted(s, halt)
		}
	case s.Kind == structs.KindSteps:
		tx.advanceSteps(s)
	case s.Kind == structs.KindStepGroup:
		tx.advanceGroup(s)
	case s.Kind == structs.KindDAG:
		tx.advanceDAG(s)
	case s.Kind == structs.KindLoop:
		tx.advanceLoop(s)
	case s.Kind == structs.KindRetry:
		tx.advanceRetry(s, halt)
	}
}

// startChildren calls start for each child that does not exist yet, in order, for as long as ready allows.
// It reports whether s is idle: it can start no more, and has no child left to wait for.
func (tx *txn) startChildren(s *structs.Step, ready func() bool, start func(position int)) (idle bool) {
	for s.Unstarted() > 0 && ready() {
		if tx.haltOf(s) != nil {
			s.Cut = true
			break
		}
		position := s.NextChild()
		s.SetNextChild(position + 1)
		if tx.read(s.ChildSeq(position)) == nil {
			start(position)
		}
		if s.Unstarted() > 0 && tx.Spent() {
			tx.visitLater(s.Seq)
			return false
		}
	}
	return s.Open == 0
}

// finish is the one place where a step ends. The visit that it is part of, or that follows it, runs the hooks.
func (tx *txn) finish(s *structs.Step, phase structs.Phase, message string) {
	s.Stage, s.Phase, s.Message, s.FinishedAt = structs.StageClosing, phase, planning.Clip(message), tx.Now
	tx.release(s)
	tx.endReset(s)
	if s.Kind.CountsAsTask() && phase == structs.PhaseSucceeded {
		tx.header.TasksDone++
	}
	tx.recordFingerprint(s)
	tx.publishGlobals(s)
	if !s.Serving {
		endMembers(s, tx.Now)
	}
	if phase == structs.PhaseSucceeded {
		tx.saveToCache(s)
	}
	if phase.Bad() {
		tx.failFast(s)
	}
}

func (tx *txn) finishWithError(s *structs.Step, err error) {
	tx.finish(s, structs.PhaseError, err.Error())
}

// release gives back all that a step holds or waits for: queue places, locks, slots and timers.
func (tx *txn) release(s *structs.Step) {
	tx.dequeue(s)
	tx.endBackoff(s)
	if s.Locked {
		tx.holdLocks(s, locking.Copies(tx.Draft, s.Locks), -1)
	}
	if s.BoundarySlot {
		tx.freeSlot(s.Boundary)
	}
	if s.WorkflowSlot {
		tx.freeSlot(structs.TopSeq)
	}
	s.Locks, s.Holdings, s.Deadlines = nil, structs.Holdings{}, structs.Deadlines{}
}

// settle adds a step's phase to its parent's counters.
func (tx *txn) settle(s *structs.Step) {
	s.Stage = structs.StageSettled
	if s.Kind == structs.KindTop {
		return
	}
	parent := tx.leaveParent(s)
	if s.Role == structs.RoleChild {
		parent.Count(s.Phase, 1)
		if s.Cut && tx.haltOf(parent) != nil {
			parent.Cut = true
		}
	}
}

// leaveParent tells a step's parent to stop waiting for it, and returns the parent.
func (tx *txn) leaveParent(s *structs.Step) *structs.Step {
	parent := tx.edit(s.Parent)
	if s.Role == structs.RoleChild {
		parent.Open--
	} else {
		parent.OpenHooks--
	}
	tx.visitLater(parent.Seq)
	return parent
}

// countTask adds a step to the total of the workflow's progress, or with -1 takes it away, if its kind counts there.
func (tx *txn) countTask(s *structs.Step, n int) {
	if s.Kind.CountsAsTask() {
		tx.header.Tasks += n
	}
}
