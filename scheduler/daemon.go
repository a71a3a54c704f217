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

func (r *run) scopeOf(daemon *structs.Step) *structs.Step {
	return r.step(cmp.Or(daemon.Boundary, structs.TopSeq))
}

func (r *run) daemonReady(s *structs.Step, address string) {
	s.Ready, s.Address = true, address
	if s.Serving {
		if scope := r.scopeOf(s); scope.Reset != nil {
			r.later(scope.Seq)
		}
		return
	}
	deadlines := s.Deadlines
	r.serve(s)
	r.finish(s, structs.PhaseSucceeded, "")
	s.Deadlines = deadlines
}

func (r *run) serve(s *structs.Step) {
	scope := r.scopeOf(s)
	s.Serving, scope.Daemons = true, append(slices.Clip(scope.Daemons), s.Seq)
}

// tendDaemon is the visit of a step that serves.
func (r *run) tendDaemon(s *structs.Step) {
	if s.Allocation != 0 {
		if s.Halt != nil {
			r.stopTask(s, s.Halt.Message)
		}
		return
	}
	if halt := r.haltOf(s); halt != nil {
		r.daemonEnded(s, cmp.Or(halt.Phase, structs.PhaseFailed), halt.Message)
	} else if s.NotBefore == 0 && s.Place == nil {
		s.StartedAt = r.Now
		if err := r.queuePod(s); err != nil {
			r.daemonEnded(s, structs.PhaseError, err.Error())
		}
	}
}

// stopDaemons tells the daemons of a scope that has ended to stop, and reports whether all are gone.
func (r *run) stopDaemons(scope *structs.Step) bool {
	const cause = "the steps that it served have ended"
	for _, seq := range scope.Daemons {
		if r.peek(seq).Dismissed {
			continue
		}
		s := r.step(seq)
		s.Dismissed, s.Deadlines = true, (structs.Deadlines{})
		if s.Allocation != 0 {
			r.stopTask(s, cause)
		} else {
			r.endService(s)
			s.Message = "not started: " + cause
			endMembers(s, r.Now)
		}
		if r.pause(scope, true) {
			break
		}
	}
	return len(scope.Daemons) == 0
}

func (r *run) endService(s *structs.Step) {
	r.release(s)
	scope := r.scopeOf(s)
	scope.Daemons = slices.DeleteFunc(slices.Clone(scope.Daemons), func(seq structs.Seq) bool { return seq == s.Seq })
	r.later(scope.Seq)
	s.Serving, s.FinishedAt, s.Message = false, r.Now, ""
}

// daemonEnded takes back the success of a daemon that did not last until it was dismissed.
// Unless its retryStrategy starts it again, that fails its scope.
func (r *run) daemonEnded(s *structs.Step, phase structs.Phase, message string) {
	r.endService(s)
	if s.Dismissed || r.wrecked() {
		endMembers(s, r.Now)
		return
	}
	r.header.TasksDone--
	r.revoke(s, phase, message)
	endMembers(s, r.Now)
	scope, called := r.scopeOf(s), s
	if r.isAttempt(s) {
		// A retry step that has yet to hear of the success judges the failure like any other.
		called = r.step(s.Parent)
		if called.Phase != structs.PhaseSucceeded {
			return
		}
		next, err := eval.Retry{Message: message}, error(nil)
		if !scope.Phase.Finished() && r.haltOf(called) == nil {
			next, err = r.eval().Retry(called, s)
		}
		switch {
		case err != nil:
			phase, next.Message = structs.PhaseError, err.Error()
		case next.Again:
			r.restartDaemon(called, s, next)
			return
		}
		r.revoke(called, phase, next.Message)
	}
	if s.Boundary != 0 && called.Role == structs.RoleChild && !scope.Phase.Finished() && !excused(r.eval().Call(s), phase) {
		r.markDead(called)
		r.halt(scope, structs.Halt{
			Mode: structs.HaltDrain, Phase: structs.PhaseFailed, Cause: s.Seq, Message: planning.Clip("the daemon " + r.header.DisplayName(s) + " ended: " + message),
		})
		r.failFast(called)
	}
}

// restartDaemon gives a daemon's retry step its next attempt. The steps above have closed and those after it have gone on,
// so it takes the place of the last: settled and Serving from the start, with no lock or slot, and at the old address until it has its own.
func (r *run) restartDaemon(retry, last *structs.Step, next eval.Retry) {
	s, err := r.newAttempt(retry)
	r.reveal(s)
	r.serve(s)
	s.Stage, s.Phase, s.FinishedAt, s.Address = structs.StageSettled, structs.PhaseSucceeded, r.Now, last.Address
	retry.Open--
	retry.Succeeded++
	r.header.TasksDone++
	if err != nil {
		r.halt(s, structs.Halt{Mode: structs.HaltStop, Phase: structs.PhaseError, Message: planning.Clip(err.Error())})
	} else if next.NotBefore > r.Now {
		r.beginBackoff(s, next.NotBefore)
		s.Message = next.Message
	}
	r.later(s.Seq)
}

func (r *run) revoke(s *structs.Step, phase structs.Phase, message string) {
	if s.Stage == structs.StageSettled && s.Role == structs.RoleChild {
		parent := r.step(s.Parent)
		parent.Count(s.Phase, -1)
		parent.Count(phase, 1)
	}
	s.Phase, s.Message, s.Ready = phase, planning.Clip(message), false
}
