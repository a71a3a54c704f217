package scheduler

import "github.com/weirflow/weir/structs"

// visit takes a step as far as it can go. It looks only at the state, never at what caused the visit,
// so a visit too many is harmless and any leader can carry on where another stopped.
func (r *run) visit(s *structs.Step) {
	if s.Kind == structs.KindTop && !r.thaw(s) {
		return
	}
	r.expire(s)
	if s.Serving {
		r.tendDaemon(s)
	}
	for {
		stage := s.Stage
		switch stage {
		case structs.StageBlocked, structs.StageAdmitting:
			if halt := r.haltOf(s); halt != nil {
				r.withhold(s, halt)
			} else if stage == structs.StageAdmitting {
				r.admit(s, 0)
			}
			if s.Stage == structs.StageAdmitting && !s.Hidden && s.Reset == nil {
				r.runHooks(s)
			}
		case structs.StageOpen:
			r.advance(s)
		case structs.StageClosing:
			r.alertWatchers(s)
			r.runHooks(s)
			if r.stopDaemons(s) && s.OpenHooks == 0 {
				s.Stage = structs.StageNotifying
			}
		case structs.StageNotifying:
			if r.notifyDependents(s) {
				r.settle(s)
			}
		case structs.StageSettled:
			switch {
			case s.Kind != structs.KindTop || !r.collect(s):
			case r.header.Deleting:
				r.purge(s)
			case r.header.Archived && r.header.Collecting == 0: // a deletion that fails must still find its step
				r.stow(s)
			}
		}
		if s.Stage == stage || r.peek(s.Seq) == nil {
			return
		}
	}
}

// open begins the work of a step that has been admitted.
func (r *run) open(s *structs.Step) {
	s.Stage, s.Phase, s.Message = structs.StageOpen, structs.PhaseRunning, ""
	r.alertWatchers(s)
	if r.recall(s) {
		return
	}
	var err error
	switch s.Kind {
	case structs.KindTop:
		r.openTop(s)
	case structs.KindPod:
		err = r.openPod(s)
	case structs.KindSuspend:
		err = r.openSuspend(s)
	case structs.KindSteps, structs.KindDAG:
		err = r.openBoundary(s)
	case structs.KindRetry:
		if s.Reset == nil {
			r.startAttempt(s)
		}
	}
	if err != nil {
		r.finish(s, structs.PhaseError, err.Error())
	}
}

// advance does what an open step can do now.
func (r *run) advance(s *structs.Step) {
	r.runHooks(s)
	halt := r.haltOf(s)
	switch s.Kind {
	case structs.KindPod:
		r.alertWatchers(s)
		r.advancePod(s, halt)
		return
	case structs.KindSuspend:
		r.advanceSuspend(s, halt)
		return
	case structs.KindTop, structs.KindStepGroup:
		r.notifyWatchers(s)
	}
	if !r.sweep(s, halt) {
		return
	}
	r.serveGate(s)
	switch {
	case s.Reset != nil && halt != nil:
		if s.Open == 0 {
			r.withhold(s, halt)
		}
	case s.Reset != nil && !r.reset(s):
	case s.Kind == structs.KindTop:
		r.advanceTop(s)
	case r.wrecked():
		if s.Open == 0 {
			r.finishHalted(s, halt)
		}
	case s.Kind == structs.KindSteps:
		r.advanceSteps(s)
	case s.Kind == structs.KindStepGroup:
		r.advanceGroup(s)
	case s.Kind == structs.KindDAG:
		r.advanceDAG(s)
	case s.Kind == structs.KindLoop:
		r.advanceLoop(s)
	case s.Kind == structs.KindRetry:
		r.advanceRetry(s, halt)
	}
}

// startChildren calls start for each position from s.Next on, for as long as ready allows, and reports whether
// s has nothing left to start or wait for.
func (r *run) startChildren(s *structs.Step, ready func() bool, start func(position int)) bool {
	for s.Next < s.Width && ready() {
		if r.haltOf(s) != nil {
			s.Cut = true
			break
		}
		position := s.Next
		s.Next++
		if r.peek(s.First+structs.Seq(position)) == nil {
			start(position)
		}
		if r.pause(s, s.Next < s.Width) {
			return false
		}
	}
	return s.Open == 0
}
