package scheduler

import (
	"cmp"
	"fmt"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// halt begins to end a step and all below it, unless it is already being ended at least as hard.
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

// haltOf returns the hardest halt that binds a step, or nil. Looking upwards makes a halt take effect in the plan
// that sets it, however long the sweep takes to get here.
func (tx *txn) haltOf(s *structs.Step) *structs.Halt {
	if !tx.header.Halted {
		return nil
	}
	var found *structs.Halt
	least := structs.HaltDrain
	for {
		if s.Halt != nil && s.Halt.Mode >= least {
			found, least = s.Halt, s.Halt.Mode+1
		}
		if s.Kind == structs.KindTop {
			return found
		}
		role := s.Role
		s = tx.read(s.Parent)
		if role != structs.RoleChild {
			// A hook belongs to the scope around its owner, so the owner's own halt passes it by.
			least, s = max(least, stopsHook(role)), tx.read(s.Parent)
		}
	}
}

// stopsHook is the least mode that reaches into a hook.
func stopsHook(role structs.Role) structs.HaltMode {
	if role == structs.RoleFinalHook {
		return structs.HaltTerminate
	}
	return structs.HaltStop
}

// sweep carries a halt to each child that has not settled, and reports whether that is done.
func (tx *txn) sweep(s *structs.Step, halt *structs.Halt) bool {
	if halt == nil {
		return true
	}
	if halt.Mode > s.Swept {
		s.Swept, s.SweepAt = halt.Mode, 0
		if s.Kind == structs.KindDAG {
			s.SetNextChild(0) // advanceDAG goes over the tasks once more, to omit those that it can
		}
	}
	for s.SweepAt < s.Width && s.Open > 0 {
		seq := s.ChildSeq(s.SweepAt)
		s.SweepAt++
		if child := tx.read(seq); child != nil && child.Stage != structs.StageSettled {
			tx.visit(tx.edit(seq))
		}
		if tx.yield(s, s.SweepAt < s.Width) {
			return false
		}
	}
	return true
}

// withhold ends a step that a halt keeps from starting.
func (tx *txn) withhold(s *structs.Step, halt *structs.Halt) {
	switch {
	case s.Kind == structs.KindTop:
		tx.concludeWorkflow(s)
	case s.Reset != nil:
		tx.finishHalted(s, halt)
	case s.Hidden:
		// A blocked task might have been omitted anyway; its DAG finds that out at the end.
		if parent := tx.edit(s.Parent); s.Role == structs.RoleChild && s.Stage != structs.StageBlocked {
			parent.Cut = true
		}
		tx.discard(s)
	case s.Kind == structs.KindRetry && s.Attempts() > 0:
		s.Cut = true
		tx.finishRetry(s, halt.Message)
	case halt.Cause != 0:
		s.Cut = true
		if s.Kind.Counts() {
			tx.header.Tasks--
		}
		tx.skip(s, structs.PhaseOmitted, "omitted: "+halt.Message)
	default:
		tx.finishHalted(s, halt)
	}
}

// finishHalted ends a step with a halt's message.
func (tx *txn) finishHalted(s *structs.Step, halt *structs.Halt) {
	phase := structs.PhaseFailed
	if halt == s.Halt {
		phase = cmp.Or(halt.Phase, phase)
	}
	s.Cut = true
	tx.finish(s, phase, halt.Message)
}

// endedByHalt ends a parent whose children are all done, if a halt decides its phase, and reports whether it did.
// Under a mere drain, one that had nothing left to start is judged as usual.
func (tx *txn) endedByHalt(s *structs.Step) bool {
	halt := tx.haltOf(s)
	if halt == nil || (halt.Mode == structs.HaltDrain && !s.Cut && s.Halt == nil) {
		return false
	}
	tx.finishHalted(s, halt)
	return true
}

// markFaulted ends a workflow that the scheduler cannot evaluate.
func (tx *txn) markFaulted(fault string) {
	tx.header.Fault = cmp.Or(tx.header.Fault, planning.Clip(fault))
	tx.halt(tx.edit(structs.TopSeq), structs.Halt{Mode: structs.HaltTerminate, Message: tx.header.Fault})
}

// ignoresSpec reports whether the workflow is being ended with no regard to its spec, which is then never consulted.
func (tx *txn) ignoresSpec() bool { return tx.header.Fault != "" || tx.header.Deleting }

func (tx *txn) shutDown(strategy structs.Shutdown) {
	if tx.header.Shutdown != structs.ShutdownTerminate {
		tx.header.Shutdown = strategy
	}
	halt := structs.Halt{Mode: structs.HaltStop, Message: shutdownMessage(strategy)}
	if strategy == structs.ShutdownTerminate {
		halt.Mode = structs.HaltTerminate
	}
	tx.halt(tx.edit(structs.TopSeq), halt)
}

func shutdownMessage(strategy structs.Shutdown) string {
	return fmt.Sprintf("Stopped with strategy '%s'", strategy)
}

// Terminate stops a workflow without its exit handlers.
func (p *pass) Terminate(id structs.WorkflowID) {
	p.transact(id, func(tx *txn) { tx.shutDown(structs.ShutdownTerminate) })
}

func (p *pass) shutDownWorkflow(e msg.ShutdownEvent) msg.Outcome {
	return p.actOnUnfinished(e.WorkflowRef, func(tx *txn) *msg.Error {
		tx.shutDown(e.Strategy)
		return nil
	})
}
