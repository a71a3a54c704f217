package scheduler

import "github.com/weirflow/weir/structs"

// visit takes a step as far as it can go. It looks only at the state, never at what caused the visit,
// so a visit too many is harmless and any leader can carry on where another stopped.
func (tx *txn) visit(s *structs.Step) {
	if s.Kind == structs.KindTop && !tx.unpack(s) {
		return
	}
	tx.expire(s)
	if s.Serving {
		tx.tendDaemon(s)
	}
	for {
		stage := s.Stage
		switch stage {
		case structs.StageBlocked, structs.StageAdmitting:
			if halt := tx.haltOf(s); halt != nil {
				tx.withhold(s, halt)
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
			if tx.stopDaemons(s) && s.OpenHooks == 0 {
				s.Stage = structs.StageNotifying
			}
		case structs.StageNotifying:
			if tx.notifyDependents(s) {
				tx.settle(s)
			}
		case structs.StageSettled:
			switch {
			case s.Kind != structs.KindTop || !tx.collect(s):
			case tx.header.Deleting:
				tx.purge(s)
			case tx.header.Archived && tx.header.Collecting == 0: // a deletion that fails must still find its step
				tx.pack(s)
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
	if tx.recall(s) {
		return
	}
	var err error
	switch s.Kind {
	case structs.KindTop:
		tx.openTop(s)
	case structs.KindPod:
		err = tx.openPod(s)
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
		tx.finish(s, structs.PhaseError, err.Error())
	}
}

// advance does what an open step can do now.
func (tx *txn) advance(s *structs.Step) {
	tx.runHooks(s)
	halt := tx.haltOf(s)
	switch s.Kind {
	case structs.KindPod:
		tx.alertWatchers(s)
		tx.advancePod(s, halt)
		return
	case structs.KindSuspend:
		tx.advanceSuspend(s, halt)
		return
	case structs.KindTop, structs.KindStepGroup:
		tx.notifyWatchers(s)
	}
	if !tx.sweep(s, halt) {
		return
	}
	tx.serveGate(s)
	switch {
	case s.Reset != nil && halt != nil:
		if s.Open == 0 {
			tx.withhold(s, halt)
		}
	case s.Reset != nil && !tx.reset(s):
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

// startChildren calls start for each position from NextChild on, for as long as ready allows, and reports whether
// s has nothing left to start or wait for.
func (tx *txn) startChildren(s *structs.Step, ready func() bool, start func(position int)) bool {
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
		if tx.yield(s, s.Unstarted() > 0) {
			return false
		}
	}
	return s.Open == 0
}
