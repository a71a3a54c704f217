package scheduler

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/structs"
)

// A daemon that is ready has done its part, so its step settles as a success and those after it go on. But it is Serving:
// its allocation lives, users see it Running, and the scope around it does not close until it is gone.

func (r *run) scopeOf(daemon *structs.Step) *structs.Step {
	return r.step(cmp.Or(daemon.Boundary, structs.TopSeq))
}

func (r *run) daemonReady(s *structs.Step, address string) {
	s.Ready, s.Serving, s.Address = true, true, address
	scope, deadlines := r.scopeOf(s), s.Deadlines
	scope.Daemons = append(slices.Clip(scope.Daemons), s.Seq)
	r.finish(s, structs.PhaseSucceeded, "")
	s.Deadlines = deadlines
}

// stopDaemons tells the daemons of a scope that has ended to stop, and reports whether all are gone.
func (r *run) stopDaemons(scope *structs.Step) bool {
	for _, seq := range scope.Daemons {
		if r.peek(seq).Dismissed {
			continue
		}
		s := r.step(seq)
		s.Dismissed, s.Deadlines = true, structs.Deadlines{}
		if r.stopTask(s, "the steps that it served have ended"); r.pause(scope, true) {
			break
		}
	}
	return len(scope.Daemons) == 0
}

// daemonEnded takes back the success of a daemon that did not last until it was dismissed, and fails its scope.
func (r *run) daemonEnded(s *structs.Step, phase structs.Phase, message string) {
	scope := r.scopeOf(s)
	scope.Daemons = slices.DeleteFunc(slices.Clone(scope.Daemons), func(seq structs.Seq) bool { return seq == s.Seq })
	r.later(scope.Seq)
	s.Serving, s.Deadlines, s.FinishedAt, s.Message = false, structs.Deadlines{}, r.now, ""
	if s.Dismissed || r.wrecked() {
		endMembers(s, r.now)
		return
	}
	r.header.TasksDone--
	r.revoke(s, phase, message)
	if endMembers(s, r.now); r.isAttempt(s) && r.peek(s.Parent).Phase == structs.PhaseSucceeded {
		r.revoke(r.step(s.Parent), phase, "a daemon that has been ready is not started again")
	}
	if s.Boundary != 0 && s.Role == structs.RoleChild && !scope.Phase.Finished() && !excused(r.eval().Call(s), phase) {
		r.mark(s)
		r.halt(scope, structs.Halt{
			Mode: structs.HaltDrain, Phase: structs.PhaseFailed, Cause: s.Seq, Message: clip("the daemon " + r.header.DisplayName(s) + " ended: " + message),
		})
	}
}

func (r *run) revoke(s *structs.Step, phase structs.Phase, message string) {
	if s.Stage == structs.StageSettled && s.Role == structs.RoleChild {
		parent := r.step(s.Parent)
		parent.Count(s.Phase, -1)
		parent.Count(phase, 1)
	}
	s.Phase, s.Message, s.Ready = phase, clip(message), false
}
