package scheduler

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
)

// A daemon is gone once its scope has ended, so a retry that reopens the scope starts it again before any other step.
// It does so in place, as a retryStrategy would: the steps after the daemon stay, unless they have used it.

func (tx *txn) runsDaemon(s *structs.Step) bool {
	if s.Kind == structs.KindStepGroup || s.Kind == structs.KindSkipped {
		return false
	}
	template := tx.eval().Template(s)
	return template != nil && template.IsDaemon()
}

// markDead has the next retry of a daemon's scope start it again, even if no other step is left to run.
func (tx *txn) markDead(called *structs.Step) {
	if parent := tx.read(called.Parent); parent.Kind == structs.KindLoop {
		called = tx.edit(parent.Seq)
	}
	called.Mark = cmp.Or(called.Mark, structs.MarkRevive)
}

func isDead(s *structs.Step) bool { return s != nil && s.Mark == structs.MarkRevive }

// neededDaemons names the calls of a reopened step that may hold a daemon which must start again, and that its reset does not know yet.
func (tx *txn) neededDaemons(scope *structs.Step) (names []string) {
	fates := scope.Reset.Fates
	var calls []*structs.Step
	for child := range tx.Draft.Block(tx.header.ID, scope.First, scope.Width) {
		if fates[child.Position] == structs.FateErase {
			continue
		}
		if scope.Kind == structs.KindDAG {
			calls = append(calls, child)
		} else {
			calls = slices.AppendSeq(calls, tx.Draft.Block(tx.header.ID, child.First, child.Width))
		}
	}
	tx.Work += planning.ReadWork * len(calls)
	if !slices.ContainsFunc(calls, isDead) && !slices.ContainsFunc(fates, func(fate structs.Fate) bool { return fate != structs.FateKeep }) {
		return nil
	}
	if scope.Kind == structs.KindDAG {
		needed := tx.leadToRerun(scope)
		calls = slices.DeleteFunc(calls, func(s *structs.Step) bool { return !needed[s.Position] })
	}
	for _, s := range calls {
		// Where a tag chooses a loop's template, only its items can tell.
		if tx.runsDaemon(s) || (s.Kind == structs.KindLoop && tx.eval().Template(s) == nil) {
			if name := tx.eval().Call(s).Name; !slices.Contains(scope.Reset.Daemons, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// leadToRerun says of each task of a DAG whether it, or one after it, runs again.
// A daemon on which no task depends serves them all, so it always does.
func (tx *txn) leadToRerun(dag *structs.Step) []bool {
	selection, _ := tx.eval().Selection(dag)
	leads := make([]bool, dag.Width)
	for position, task := range slices.Backward(tx.eval().Template(dag).Tasks) {
		s := tx.read(dag.ChildSeq(position))
		leads[position] = (dag.Reset.Fates[position] != structs.FateKeep && selection.Runs[position]) || isDead(s) ||
			(s != nil && len(task.Dependents) == 0 && tx.runsDaemon(s)) ||
			slices.ContainsFunc(task.Dependents, func(next int) bool { return leads[next] })
	}
	return leads
}

// reviveDaemons starts the daemons that a reset has named, each after those before it, and reports whether all are ready.
func (tx *txn) reviveDaemons(scope *structs.Step) bool {
	reset := scope.Reset
	if len(reset.Daemons) > 0 && !tx.walk(scope, func(s *structs.Step) turn { return tx.reviveAt(scope, s) }) {
		return false
	}
	reset.Daemons = nil
	return !tx.awaitsDaemon(scope)
}

func (tx *txn) awaitsDaemon(scope *structs.Step) bool {
	return slices.ContainsFunc(scope.Daemons, func(seq structs.Seq) bool { return tx.read(seq).Restarting() })
}

func (tx *txn) reviveAt(scope, s *structs.Step) turn {
	follows := s.Kind == structs.KindStepGroup
	if !follows {
		call := tx.eval().Call(s)
		if s.Mark == structs.MarkRestart || s.Role != structs.RoleChild || s.Kind.IsBoundary() || !slices.Contains(scope.Reset.Daemons, call.Name) {
			return passOver
		}
		follows = s.Parent == scope.Seq && len(call.Dependencies) > 0
	}
	if follows && tx.awaitsDaemon(scope) {
		return stay
	}
	if isDead(s) {
		tx.edit(s.Seq).Mark = 0
	}
	// One that has never been ready has failed, and runs again like any other step.
	if s.Kind == structs.KindPod && s.Address != "" {
		tx.revive(tx.edit(s.Seq))
	}
	return enter
}

// revive makes a daemon that has served, however it ended, one that is about to serve again.
func (tx *txn) revive(s *structs.Step) {
	var err error
	if tx.isAttempt(s) {
		retry := tx.edit(s.Parent)
		tx.revoke(retry, structs.PhaseSucceeded, "")
		retry.Ready, retry.Halting, retry.FirstCounted, retry.RanAt = true, structs.Halting{}, retry.Attempts()-1, tx.Now
		err = tx.eval().RenewInputs(retry)
	}
	if err == nil {
		err = tx.eval().RenewInputs(s)
	}
	if s.Phase != structs.PhaseSucceeded {
		tx.header.TasksDone++
	}
	tx.header.OwnProgress = tx.header.OwnProgress.Plus(s.OwnProgress(), -1)
	tx.revoke(s, structs.PhaseSucceeded, "")
	// Removing it has its node clean up after its last allocation.
	tx.remove(s)
	tx.add(s)
	s.Execution, s.Halting, s.Memoized = structs.Execution{Address: s.Address}, structs.Halting{}, false
	s.Outputs, s.OutputArtifacts, s.Result, s.Waited, s.Members = nil, nil, nil, nil, nil
	s.StartedAt, s.FinishedAt = tx.Now, tx.Now
	tx.serve(s)
	if err != nil {
		tx.halt(s, structs.Halt{Mode: structs.HaltStop, Phase: structs.PhaseError, Message: planning.Clip(err.Error())})
	}
	tx.visitLater(s.Seq)
}
