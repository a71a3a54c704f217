package scheduler

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
)

// A daemon is gone once its scope has ended, so a retry that reopens the scope starts it again before any other step.
// It does so in place, as a retryStrategy would: the steps after the daemon stay, unless they have used it.

func (r *run) runsDaemon(s *structs.Step) bool {
	if s.Kind == structs.KindStepGroup || s.Kind == structs.KindSkipped {
		return false
	}
	template := r.eval().Template(s)
	return template != nil && template.IsDaemon()
}

// markDead has the next retry of a daemon's scope start it again, even if no other step is left to run.
func (r *run) markDead(called *structs.Step) {
	if parent := r.peek(called.Parent); parent.Kind == structs.KindLoop {
		called = r.step(parent.Seq)
	}
	called.Mark = cmp.Or(called.Mark, structs.MarkRevive)
}

func isDead(s *structs.Step) bool { return s != nil && s.Mark == structs.MarkRevive }

// neededDaemons names the calls of a reopened step that may hold a daemon which must start again, and that its reset does not know yet.
func (r *run) neededDaemons(scope *structs.Step) (names []string) {
	fates := scope.Reset.Fates
	var calls []*structs.Step
	for child := range r.Draft.Block(r.header.ID, scope.First, scope.Width) {
		if fates[child.Position] == structs.FateErase {
			continue
		}
		if scope.Kind == structs.KindDAG {
			calls = append(calls, child)
		} else {
			calls = slices.AppendSeq(calls, r.Draft.Block(r.header.ID, child.First, child.Width))
		}
	}
	r.Work += planning.ReadWork * len(calls)
	if !slices.ContainsFunc(calls, isDead) && !slices.ContainsFunc(fates, func(fate structs.Fate) bool { return fate != structs.FateKeep }) {
		return nil
	}
	if scope.Kind == structs.KindDAG {
		needed := r.leadToRerun(scope)
		calls = slices.DeleteFunc(calls, func(s *structs.Step) bool { return !needed[s.Position] })
	}
	for _, s := range calls {
		// Where a tag chooses a loop's template, only its items can tell.
		if r.runsDaemon(s) || (s.Kind == structs.KindLoop && r.eval().Template(s) == nil) {
			if name := r.eval().Call(s).Name; !slices.Contains(scope.Reset.Daemons, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// leadToRerun says of each task of a DAG whether it, or one after it, runs again.
// A daemon on which no task depends serves them all, so it always does.
func (r *run) leadToRerun(dag *structs.Step) []bool {
	selection, _ := r.eval().Selection(dag)
	leads := make([]bool, dag.Width)
	for position, task := range slices.Backward(r.eval().Template(dag).Tasks) {
		s := r.peek(dag.First + structs.Seq(position))
		leads[position] = (dag.Reset.Fates[position] != structs.FateKeep && selection.Runs[position]) || isDead(s) ||
			(s != nil && len(task.Dependents) == 0 && r.runsDaemon(s)) ||
			slices.ContainsFunc(task.Dependents, func(next int) bool { return leads[next] })
	}
	return leads
}

// reviveDaemons starts the daemons that a reset has named, each after those before it, and reports whether all are ready.
func (r *run) reviveDaemons(scope *structs.Step) bool {
	reset := scope.Reset
	if len(reset.Daemons) > 0 && !r.walk(scope, func(s *structs.Step) turn { return r.reviveAt(scope, s) }) {
		return false
	}
	reset.Daemons = nil
	return !r.awaitsDaemon(scope)
}

func (r *run) awaitsDaemon(scope *structs.Step) bool {
	return slices.ContainsFunc(scope.Daemons, func(seq structs.Seq) bool { return r.peek(seq).Restarting() })
}

func (r *run) reviveAt(scope, s *structs.Step) turn {
	follows := s.Kind == structs.KindStepGroup
	if !follows {
		call := r.eval().Call(s)
		if s.Mark == structs.MarkRestart || s.Role != structs.RoleChild || s.Kind.IsBoundary() || !slices.Contains(scope.Reset.Daemons, call.Name) {
			return passOver
		}
		follows = s.Parent == scope.Seq && len(call.Dependencies) > 0
	}
	if follows && r.awaitsDaemon(scope) {
		return stay
	}
	if isDead(s) {
		r.step(s.Seq).Mark = 0
	}
	// One that has never been ready has failed, and runs again like any other step.
	if s.Kind == structs.KindPod && s.Address != "" {
		r.revive(r.step(s.Seq))
	}
	return enter
}

// revive makes a daemon that has served, however it ended, one that is about to serve again.
func (r *run) revive(s *structs.Step) {
	var err error
	if r.isAttempt(s) {
		retry := r.step(s.Parent)
		r.revoke(retry, structs.PhaseSucceeded, "")
		retry.Ready, retry.Halting, retry.FirstCounted, retry.RanAt = true, structs.Halting{}, retry.Next-1, r.Now
		err = r.eval().RenewInputs(retry)
	}
	if err == nil {
		err = r.eval().RenewInputs(s)
	}
	if s.Phase != structs.PhaseSucceeded {
		r.header.TasksDone++
	}
	r.header.OwnProgress = r.header.OwnProgress.Plus(s.OwnProgress(), -1)
	r.revoke(s, structs.PhaseSucceeded, "")
	// Removing it has its node clean up after its last allocation.
	r.remove(s)
	r.add(s)
	s.Execution, s.Halting, s.Memoized = structs.Execution{Address: s.Address}, structs.Halting{}, false
	s.Outputs, s.OutputArtifacts, s.Result, s.Waited, s.Members = nil, nil, nil, nil, nil
	s.StartedAt, s.FinishedAt = r.Now, r.Now
	r.serve(s)
	if err != nil {
		r.halt(s, structs.Halt{Mode: structs.HaltStop, Phase: structs.PhaseError, Message: planning.Clip(err.Error())})
	}
	r.later(s.Seq)
}
