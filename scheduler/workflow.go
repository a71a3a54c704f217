package scheduler

import (
	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// A hidden top step stands for the workflow, so that its deadline, locks and parallelism use the same code as a template's.

// readParameters resolves the workflow's arguments. If that fails, the workflow ends as Error with no steps.
func (tx *txn) readParameters() {
	if tx.ignoresSpec() {
		return
	}
	stored := new(*tx.Draft.Spec(tx.header.ID))
	tx.Draft.Put(stored)
	earlier := stored.Parameters
	if err := tx.eval().Prepare(stored); err != nil {
		tx.abortWorkflow(planning.Clip(err.Error()))
	}
	structs.KeepMoments(stored.Parameters, earlier)
}

// openTop makes the workflow Running, and starts its deadline.
func (tx *txn) openTop(top *structs.Step) {
	source := tx.eval().Program.Spec
	tx.header.Phase, tx.header.Message, tx.header.StartedAt = structs.PhaseRunning, "", tx.Now
	if source.Parallelism != nil {
		top.Parallelism = int(*source.Parallelism)
	}
	if seconds := source.ActiveDeadlineSeconds; seconds != nil && *seconds > 0 {
		shortenDeadline(top, tx.Now.Add(eval.Seconds(*seconds)), stepDeadlineMessage)
	}
}

// advanceTop starts the entrypoint, and ends the workflow once that has settled.
func (tx *txn) advanceTop(top *structs.Step) {
	if !tx.deliverSignals(top) {
		return
	}
	idle := tx.startChildren(top, func() bool { return true }, func(int) { tx.start(tx.newChild(top, 0, ""), tx.eval().Program.Entry) })
	if idle && !tx.header.Suspended {
		tx.finishWorkflow(top)
	}
}

// finishWorkflow ends a workflow whose steps have all settled, as soon as its daemons are gone.
func (tx *txn) finishWorkflow(top *structs.Step) {
	if !tx.stopDaemons(top) {
		return
	}
	h, entry := tx.header, tx.read(structs.EntrySeq)
	switch {
	case h.Fault != "":
		tx.finish(top, structs.PhaseError, h.Fault)
	case h.Shutdown != "":
		tx.finish(top, structs.PhaseFailed, shutdownMessage(h.Shutdown))
	case top.Halt != nil && (entry == nil || entry.Cut || top.Reset != nil || top.Halt.Mode == structs.HaltTerminate):
		tx.finishHalted(top, top.Halt)
	default:
		tx.finish(top, entry.Phase, entry.Message)
		// A failed exit handler fails a workflow that had succeeded, but a successful one does not undo a failure.
		if exit := tx.exitHandler(entry); exit != nil && exit.Phase.Bad() && !entry.Phase.Bad() {
			top.Phase, top.Message = exit.Phase, exit.Message
		}
	}
	if h.Admitted {
		tx.countWorkflow(-1)
		tx.RecheckQueuedWorkflows()
	}
	top.Signals = nil
	h.Phase, h.Message, h.FinishedAt, h.FinishedIndex = top.Phase, top.Message, tx.Now, tx.Draft.Index()
	h.ExpiresAt = tx.expiry()
}

func (tx *txn) exitHandler(entry *structs.Step) *structs.Step {
	if entry.Hooks == 0 || !tx.eval().Program.Entry.Hooks[entry.Hooks-1].IsExit() {
		return nil
	}
	return tx.read(entry.HookSeq(entry.Hooks - 1))
}

// abortWorkflow ends the workflow as Error, without its exit handler.
func (tx *txn) abortWorkflow(message string) {
	tx.halt(tx.top(), structs.Halt{Mode: structs.HaltTerminate, Phase: structs.PhaseError, Message: message})
}

// enforceByteLimit ends a workflow that has stored too much. It may be over the limit by what one plan adds.
func (tx *txn) enforceByteLimit() {
	if tx.header.Phase.Finished() || tx.header.Chunks > 0 {
		return
	}
	if err := limits.WorkflowBytes.Check("the data of the workflow", tx.header.Bytes); err != nil {
		tx.abortWorkflow(err.Error() + "; pass large values as artifacts")
	}
}
