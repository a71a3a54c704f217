package scheduler

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// A daemon is gone once its scope has ended, so a manual retry that reopens the scope revives it before any other step runs.
// The daemon starts again in place, as it would under a retryStrategy. The steps after it are kept, unless they have used it.

func (tx *txn) runsDaemon(s *structs.Step) bool {
	if s.Kind == structs.KindStepGroup || s.Kind == structs.KindSkipped {
		return false
	}
	template := tx.eval().Template(s)
	return template != nil && template.IsDaemon()
}

// markDead has the next retry of a daemon's scope revive it, even if no other step is left to run.
func (tx *txn) markDead(called *structs.Step) {
	if parent := tx.read(called.Parent); parent.Kind == structs.KindLoop {
		called = tx.edit(parent.Seq)
	}
	called.Mark = cmp.Or(called.Mark, structs.MarkRevive)
}

func isDeadDaemon(s *structs.Step) bool { return s != nil && s.Mark == structs.MarkRevive }

// neededDaemons names the calls in a reset scope that may hold a daemon to revive, and that are not in Reset.Daemons yet.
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
	if !slices.ContainsFunc(calls, isDeadDaemon) && !slices.ContainsFunc(fates, func(fate structs.Fate) bool { return fate != structs.FateKeep }) {
		return nil
	}
	if scope.Kind == structs.KindDAG {
		needed := tx.tasksBeforeReruns(scope)
		calls = slices.DeleteFunc(calls, func(s *structs.Step) bool { return !needed[s.Position] })
	}
	for _, s := range calls {
		// If a tag chooses a loop's template, any of its items may be a daemon.
		if tx.runsDaemon(s) || (s.Kind == structs.KindLoop && tx.eval().Template(s) == nil) {
			if name := tx.eval().Call(s).Name; !slices.Contains(scope.Reset.Daemons, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// tasksBeforeReruns says of each task of a DAG whether it, or one that depends on it, runs again.
// A daemon on which no task depends serves them all, so it always counts.
func (tx *txn) tasksBeforeReruns(dag *structs.Step) []bool {
	selection, _ := tx.eval().Selection(dag)
	needed := make([]bool, dag.Width)
	for position, task := range slices.Backward(tx.eval().Template(dag).Tasks) {
		s := tx.read(dag.ChildSeq(position))
		needed[position] = (dag.Reset.Fates[position] != structs.FateKeep && selection.Runs[position]) || isDeadDaemon(s) ||
			(s != nil && len(task.Dependents) == 0 && tx.runsDaemon(s)) ||
			slices.ContainsFunc(task.Dependents, func(next int) bool { return needed[next] })
	}
	return needed
}

// reviveDaemons starts the daemons in Reset.Daemons, each after those before it, and reports whether all are ready.
func (tx *txn) reviveDaemons(scope *structs.Step) bool {
	if len(scope.Reset.Daemons) > 0 {
		if done := tx.walk(scope, tx.reviveIfNamed); !done {
			return false
		}
	}
	scope.Reset.Daemons = nil
	return !tx.awaitsDaemon(scope)
}

func (tx *txn) awaitsDaemon(scope *structs.Step) bool {
	return slices.ContainsFunc(scope.Daemons, func(seq structs.Seq) bool { return tx.read(seq).Restarting() })
}

// reviveIfNamed revives s if it is one of Reset.Daemons. A step that follows others first waits until the earlier daemons are ready.
func (tx *txn) reviveIfNamed(scope, s *structs.Step) walkAction {
	followsOthers := s.Kind == structs.KindStepGroup
	if s.Kind != structs.KindStepGroup {
		call := tx.eval().Call(s)
		if s.Mark == structs.MarkRestart || s.Role != structs.RoleChild || s.Kind.IsBoundary() || !slices.Contains(scope.Reset.Daemons, call.Name) {
			return skipChildren
		}
		followsOthers = s.Parent == scope.Seq && len(call.Dependencies) > 0
	}
	if followsOthers && tx.awaitsDaemon(scope) {
		return waitHere
	}
	if isDeadDaemon(s) {
		tx.edit(s.Seq).Mark = 0
	}
	// A daemon with no address has never been ready. It has failed, and runs again like any other step.
	if s.Kind == structs.KindPod && s.Address != "" {
		tx.revive(tx.edit(s.Seq))
	}
	return descend
}

// revive makes a daemon Serving again, however it ended. Its next visit queues it for a node.
func (tx *txn) revive(s *structs.Step) {
	var err error
	if tx.isAttempt(s) {
		retry := tx.edit(s.Parent)
		tx.changeOutcome(retry, structs.PhaseSucceeded, "")
		retry.Ready, retry.FirstCounted, retry.RanAt = true, retry.Attempts()-1, tx.Now
		retry.ForgetHalts()
		err = tx.eval().RenewInputs(retry)
	}
	if err == nil {
		err = tx.eval().RenewInputs(s)
	}
	if s.Phase != structs.PhaseSucceeded {
		tx.header.TasksDone++
	}
	tx.header.OwnProgress = tx.header.OwnProgress.Plus(s.OwnProgress(), -1)
	tx.changeOutcome(s, structs.PhaseSucceeded, "")
	// Removing the step and adding it again has its node clean up after its last allocation.
	tx.remove(s)
	tx.add(s)
	s.Execution, s.Memoized = structs.Execution{Address: s.Address}, false
	s.ForgetHalts()
	s.Outputs, s.OutputArtifacts, s.Result, s.Waited, s.Members = nil, nil, nil, nil, nil
	s.StartedAt, s.FinishedAt = tx.Now, tx.Now
	tx.beginServing(s)
	if err != nil {
		tx.haltWithError(s, structs.HaltStop, err)
	}
	tx.visitLater(s.Seq)
}

// markDaemonUser marks a step below scope if it was given the address of a daemon that starts again, since what it did there is gone.
func (tx *txn) markDaemonUser(scope, s *structs.Step) walkAction {
	erased := s.Parent == scope.Seq && scope.Reset.Fates[s.Position] == structs.FateErase
	if erased || s.Mark == structs.MarkRestart || (s.Boundary == scope.Seq && s.Kind != structs.KindLoop && tx.runsDaemon(s)) {
		return skipChildren
	}
	finding := tx.eval().CheckDaemonUse(s, scope.Seq, scope.Reset.Daemons)
	tx.applyFinding(finding, scope.Seq, s)
	// A nested template can have seen the address only through its inputs, unless it is inline.
	if finding.Mark == structs.MarkRestart || (s.Kind.IsBoundary() && finding.Renewed == nil && !program.IsInline(s.Template)) {
		return skipChildren
	}
	return descend
}
