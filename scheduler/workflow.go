package scheduler

import (
	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
)

// readParameters resolves the workflow's arguments. If that fails, the workflow ends as Error with no steps.
func (r *run) readParameters() {
	if r.wrecked() {
		return
	}
	stored := new(*r.Draft.Spec(r.header.ID))
	r.Draft.Put(stored)
	earlier := stored.Parameters
	if err := r.eval().Prepare(stored); err != nil {
		r.halt(r.step(structs.TopSeq), structs.Halt{Mode: structs.HaltTerminate, Phase: structs.PhaseError, Message: planning.Clip(err.Error())})
	}
	structs.KeepMoments(stored.Parameters, earlier)
}

// openTop starts the workflow's clock.
func (r *run) openTop(top *structs.Step) {
	source := r.eval().Program.Spec
	r.header.Phase, r.header.Message, r.header.StartedAt = structs.PhaseRunning, "", r.Now
	if source.Parallelism != nil {
		top.Parallelism = int(*source.Parallelism)
	}
	if seconds := source.ActiveDeadlineSeconds; seconds != nil && *seconds > 0 {
		limit(top, r.Now.Add(eval.Seconds(*seconds)), stepDeadlineMessage)
	}
}

func (r *run) advanceTop(top *structs.Step) {
	if !r.deliverSignals(top) {
		return
	}
	idle := r.startChildren(top, func() bool { return true }, func(int) { r.start(r.newChild(top, 0, ""), r.eval().Program.Entry) })
	if idle && !r.header.Suspended {
		r.concludeWorkflow(top)
	}
}

// concludeWorkflow ends a workflow whose steps have all settled.
func (r *run) concludeWorkflow(top *structs.Step) {
	if !r.stopDaemons(top) {
		return
	}
	entry := r.peek(structs.EntrySeq)
	switch {
	case r.header.Fault != "":
		r.finish(top, structs.PhaseError, r.header.Fault)
	case r.header.Shutdown != "":
		r.finish(top, structs.PhaseFailed, shutdownMessage(r.header.Shutdown))
	case top.Halt != nil && (entry == nil || entry.Cut || top.Reset != nil || top.Halt.Mode == structs.HaltTerminate):
		r.finishHalted(top, top.Halt)
	default:
		r.finish(top, entry.Phase, entry.Message)
		// A failed exit handler spoils a success, but a successful one rescues nothing.
		if exit := r.exitHandler(entry); exit != nil && exit.Phase.Bad() && !entry.Phase.Bad() {
			top.Phase, top.Message = exit.Phase, exit.Message
		}
	}
	r.vacate()
	r.header.Phase, r.header.Message, r.header.FinishedAt = top.Phase, top.Message, r.Now
	r.header.FinishedIndex, r.header.ExpiresAt, top.Signals = r.Draft.Index(), r.expiry(), nil
}

func (r *run) exitHandler(entry *structs.Step) *structs.Step {
	if entry.Hooks == 0 || !r.eval().Program.Entry.Hooks[entry.Hooks-1].IsExit() {
		return nil
	}
	return r.peek(entry.FirstHook + structs.Seq(entry.Hooks-1))
}
