package scheduler

import (
	"cmp"
	"fmt"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// A halt ends a step and all below it. Stop, terminate, delete, deadlines and fail-fast each put one on a single step.

// halt puts a halt on a step, unless the step has one that is at least as hard.
func (tx *txn) halt(s *structs.Step, halt structs.Halt) {
	if s.Halt != nil && s.Halt.Mode >= halt.Mode {
		return
	}
	s.Halt, tx.header.Halted = &halt, true
	if s.Kind == structs.KindTop {
		tx.header.Suspended = false
	}
	tx.visitLater(s.Seq)
}

func (tx *txn) haltWithError(s *structs.Step, mode structs.HaltMode, err error) {
	tx.halt(s, structs.Halt{Mode: mode, Phase: structs.PhaseError, Message: planning.Clip(err.Error())})
}

// shutDownWorkflow is `weir stop` and `weir terminate`.
func (p *pass) shutDownWorkflow(e msg.ShutdownEvent) msg.Outcome {
	return p.actOnUnfinished(e.WorkflowRef, func(tx *txn) *msg.Error {
		tx.shutDown(e.Strategy)
		return nil
	})
}

// Terminate stops a workflow without its exit handlers.
func (p *pass) Terminate(id structs.WorkflowID) {
	p.transact(id, func(tx *txn) { tx.shutDown(structs.ShutdownTerminate) })
}

func (tx *txn) shutDown(strategy structs.Shutdown) {
	if tx.header.Shutdown != structs.ShutdownTerminate {
		tx.header.Shutdown = strategy
	}
	halt := structs.Halt{Mode: structs.HaltStop, Message: shutdownMessage(strategy)}
	if strategy == structs.ShutdownTerminate {
		halt.Mode = structs.HaltTerminate
	}
	tx.halt(tx.top(), halt)
}

func shutdownMessage(strategy structs.Shutdown) string {
	return fmt.Sprintf("Stopped with strategy '%s'", strategy)
}

// stopsHook has the softest halt that reaches into each kind of hook.
var stopsHook = [...]structs.HaltMode{structs.RoleHook: structs.HaltStop, structs.RoleFinalHook: structs.HaltTerminate}

// haltOf returns the hardest halt that applies to a step, or nil. Since it looks upwards, a halt takes effect
// in the plan that sets it, however long propagateHalt takes to get here.
func (tx *txn) haltOf(s *structs.Step) (found *structs.Halt) {
	if !tx.header.Halted {
		return nil
	}
	for least := structs.HaltDrain; ; {
		if s.Halt != nil && s.Halt.Mode >= least {
			found, least = s.Halt, s.Halt.Mode+1
		}
		if s.Kind == structs.KindTop {
			return found
		}
		role := s.Role
		s = tx.read(s.Parent)
		if role != structs.RoleChild {
			// A hook belongs to the scope around its owner, so the owner's own halt does not apply to it.
			s = tx.read(s.Parent)
			least = max(least, stopsHook[role])
		}
	}
}

// propagateHalt visits each child that has not settled, if there is a halt, and reports whether that is done.
func (tx *txn) propagateHalt(s *structs.Step, halt *structs.Halt) bool {
	if halt == nil {
		return true
	}
	if halt.Mode > s.Swept {
		s.Swept, s.SweepAt = halt.Mode, 0
		if s.Kind == structs.KindDAG {
			s.SetNextChild(0) // advanceDAG goes over the tasks once more, to omit those that it can.
		}
	}
	for s.SweepAt < s.Width && s.Open > 0 {
		s.SweepAt++
		tx.visitIfUnsettled(s.ChildSeq(s.SweepAt - 1))
		if s.SweepAt < s.Width && tx.Spent() {
			tx.visitLater(s.Seq)
			return false
		}
	}
	return true
}

func (tx *txn) visitIfUnsettled(seq structs.Seq) {
	if s := tx.read(seq); s != nil && s.Stage != structs.StageSettled {
		tx.visit(tx.edit(seq))
	}
}

// cancel ends a step that a halt keeps from starting.
func (tx *txn) cancel(s *structs.Step, halt *structs.Halt) {
	switch {
	case s.Kind == structs.KindTop:
		tx.finishWorkflow(s)
	case s.Reset != nil:
		tx.finishHalted(s, halt)
	case s.Hidden:
		// A blocked task might have been omitted anyway, so its DAG finds out only at its end whether it was cut short.
		if parent := tx.edit(s.Parent); s.Role == structs.RoleChild && s.Stage != structs.StageBlocked {
			parent.Cut = true
		}
		tx.discard(s)
	case s.Kind == structs.KindRetry && s.Attempts() > 0:
		s.Cut = true
		tx.finishRetry(s, halt.Message)
	case halt.Cause != 0: // Fail-fast omits what has not started.
		s.Cut = true
		tx.countTask(s, -1)
		tx.skip(s, structs.PhaseOmitted, "omitted: "+halt.Message)
	default:
		tx.finishHalted(s, halt)
	}
}

// finishHalted ends a step with a halt's message. Only the step that carries the halt gets the halt's phase.
func (tx *txn) finishHalted(s *structs.Step, halt *structs.Halt) {
	phase := structs.PhaseFailed
	if halt == s.Halt {
		phase = cmp.Or(halt.Phase, phase)
	}
	s.Cut = true
	tx.finish(s, phase, halt.Message)
}

// decidingHalt returns the halt that decides the phase of a parent whose children are all done, or nil.
// A HaltDrain from above does not, if the parent had nothing left to start.
func (tx *txn) decidingHalt(s *structs.Step) *structs.Halt {
	if halt := tx.haltOf(s); halt != nil && (halt.Mode > structs.HaltDrain || s.Cut || s.Halt != nil) {
		return halt
	}
	return nil
}
