package scheduler

import (
	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
)

// readParameters resolves the workflow's arguments. If that fails, the workflow ends as Error with no steps.
func (tx *txn) readParameters() {
	if tx.ignoresSpec() {
		return
	}
	stored := new(*tx.Draft.Spec(tx.header.ID))
	tx.Draft.Put(stored)
	earlier := stored.Parameters
	if err := tx.eval().Prepare(stored); err != nil {
		tx.halt(tx.edit(structs.TopSeq), structs.Halt{Mode: structs.HaltTerminate, Phase: structs.PhaseError, Message: planning.Clip(err.Error())})
	}
	structs.KeepMoments(stored.Parameters, earlier)
}

// openTop starts the workflow's clock.
func (tx *txn) openTop(top *structs.Step) {
	source := tx.eval().Program.Spec
	tx.header.Phase, tx.header.Message, tx.header.StartedAt = structs.PhaseRunning, "", tx.Now
	if source.Parallelism != nil {
		top.Parallelism = int(*source.Parallelism)
	}
	if seconds := source.ActiveDeadlineSeconds; seconds != nil && *seconds > 0 {
		limit(top, tx.Now.Add(eval.Seconds(*seconds)), stepDeadlineMessage)
	}
}

func (tx *txn) advanceTop(top *structs.Step) {
	if !tx.deliverSignals(top) {
		return
	}
	idle := tx.startChildren(top, func() bool { return true }, func(int) { tx.start(tx.newChild(top, 0, ""), tx.eval().Program.Entry) })
	if idle && !tx.header.Suspended {
		tx.concludeWorkflow(top)
	}
}

// concludeWorkflow ends a workflow whose steps have all settled.
func (tx *txn) concludeWorkflow(top *structs.Step) {
	if !tx.stopDaemons(top) {
		return
	}
	entry := tx.read(structs.EntrySeq)
	switch {
	case tx.header.Fault != "":
		tx.finish(top, structs.PhaseError, tx.header.Fault)
	case tx.header.Shutdown != "":
		tx.finish(top, structs.PhaseFailed, shutdownMessage(tx.header.Shutdown))
	case top.Halt != nil && (entry == nil || entry.Cut || top.Reset != nil || top.Halt.Mode == structs.HaltTerminate):
		tx.finishHalted(top, top.Halt)
	default:
		tx.finish(top, entry.Phase, entry.Message)
		// A failed exit handler spoils a success, but a successful one rescues nothing.
		if exit := tx.exitHandler(entry); exit != nil && exit.Phase.Bad() && !entry.Phase.Bad() {
			top.Phase, top.Message = exit.Phase, exit.Message
		}
	}
	tx.vacate()
	tx.header.Phase, tx.header.Message, tx.header.FinishedAt = top.Phase, top.Message, tx.Now
	tx.header.FinishedIndex, tx.header.ExpiresAt, top.Signals = tx.Draft.Index(), tx.expiry(), nil
}

func (tx *txn) exitHandler(entry *structs.Step) *structs.Step {
	if entry.Hooks == 0 || !tx.eval().Program.Entry.Hooks[entry.Hooks-1].IsExit() {
		return nil
	}
	return tx.read(entry.HookSeq(entry.Hooks - 1))
}
