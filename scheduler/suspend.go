package scheduler

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state/selector"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Two things can be suspended. `weir suspend` closes a whole workflow's gate, through which every step is admitted.
// A suspend step waits in its workflow's PersonQueue, for its duration or for a user to resume it or set its outputs.

func (p *pass) suspendWorkflow(e msg.SuspendEvent) msg.Outcome {
	return p.actOnUnfinished(e.WorkflowRef, func(tx *txn) *msg.Error {
		if tx.read(structs.TopSeq).Halt != nil {
			return msg.Errorf(msg.CodeConflict, "workflow %s is being stopped, so it cannot be suspended", tx.header.Name)
		}
		tx.header.Suspended = true
		return nil
	})
}

func (p *pass) unsuspendWorkflow(e msg.UnsuspendEvent) msg.Outcome {
	return p.actOnUnfinished(e.WorkflowRef, (*txn).unsuspend)
}

func (tx *txn) unsuspend() *msg.Error {
	tx.header.Suspended = false
	tx.visitLater(structs.TopSeq)
	return nil
}

// resumeWorkflow ends every waiting suspend step. If the workflow itself is suspended it only undoes that,
// since whoever paused a workflow has not thereby approved its steps.
func (p *pass) resumeWorkflow(e msg.ResumeEvent) msg.Outcome {
	return p.actOnUnfinished(e.WorkflowRef, func(tx *txn) *msg.Error {
		if tx.header.Suspended {
			return tx.unsuspend()
		}
		_, err := tx.sendSignal(structs.Setting{Phase: structs.PhaseSucceeded})
		return err
	})
}

func (p *pass) setSuspendSteps(e msg.SetEvent) msg.Outcome {
	return p.actOnUnfinished(e.WorkflowRef, func(tx *txn) *msg.Error {
		matched, err := tx.sendSignal(e.Setting)
		if err == nil && !matched {
			return msg.Errorf(msg.CodeConflict, "no waiting suspend step of workflow %s matches %q", tx.header.Name, e.Selector)
		}
		return err
	})
}

// sendSignal checks a setting against each waiting suspend step that it selects, and leaves it with the top step.
// deliverSignals then carries it to them, which may take many plans.
func (tx *txn) sendSignal(setting structs.Setting) (matched bool, refusal *msg.Error) {
	picks, err := selector.Parse(setting.Selector)
	if err != nil {
		return false, msg.Errorf(msg.CodeInvalid, "%v", err)
	}
	for waiter := range tx.Draft.Waiters(structs.PersonQueue(tx.header.ID)) {
		s := tx.read(waiter.Step)
		if tx.ignoresSpec() || !picks.Matches(tx.Draft.Reader, tx.header, s) {
			continue
		}
		err = tx.eval().CheckSupply(s, setting.Outputs)
		if err == nil && setting.Phase == structs.PhaseSucceeded {
			err = tx.eval().CheckResume(s, setting.Outputs)
		}
		if err != nil {
			return false, msg.Errorf(msg.CodeConflict, "%v", err)
		}
		matched = true
	}
	if matched {
		top := tx.top()
		top.Signals = append(slices.Clip(top.Signals), structs.Signal{Setting: setting, UpTo: tx.header.Tickets})
		tx.visitLater(top.Seq)
	}
	return matched, nil
}

// deliverSignals carries each signal, in order, to the steps that were waiting when it was sent. It reports whether that is done.
func (tx *txn) deliverSignals(top *structs.Step) bool {
	for len(top.Signals) > 0 {
		signal := top.Signals[0]
		waiter := tx.Draft.WaiterFrom(&structs.Waiter{Queue: structs.PersonQueue(tx.header.ID), Workflow: tx.header.ID, Ticket: signal.From})
		if waiter == nil || waiter.Ticket > signal.UpTo || tx.ignoresSpec() {
			top.Signals = append([]structs.Signal(nil), top.Signals[1:]...)
			continue
		}
		top.Signals = slices.Clone(top.Signals)
		top.Signals[0].From = waiter.Ticket + 1
		if picks, _ := selector.Parse(signal.Selector); picks.Matches(tx.Draft.Reader, tx.header, tx.read(waiter.Step)) {
			tx.applySetting(tx.edit(waiter.Step), &signal.Setting)
		}
		if tx.Spent() {
			tx.visitLater(top.Seq)
			return false
		}
	}
	return true
}

func (tx *txn) applySetting(s *structs.Step, setting *structs.Setting) {
	for _, value := range setting.Outputs {
		if structs.FindParameter(s.Outputs, value.Name) == nil {
			s.Outputs = append(slices.Clip(s.Outputs), structs.Parameter{Name: value.Name, Value: tx.eval().Value(value.Text)})
		}
	}
	s.Message = planning.Clip(cmp.Or(setting.Message, s.Message))
	if setting.Phase != "" {
		tx.finishSuspend(s, setting.Phase)
	}
	tx.visit(s)
}

func (tx *txn) openSuspend(s *structs.Step) (err error) {
	s.ResumeAt, err = tx.eval().ResumeAt(s)
	if err == nil {
		tx.enqueue(s, structs.Waiter{Queue: structs.PersonQueue(tx.header.ID)})
	}
	return err
}

// advanceSuspend treats the wait as running work, so a HaltDrain lets it finish.
func (tx *txn) advanceSuspend(s *structs.Step, halt *structs.Halt) {
	if halt != nil && halt.Mode >= structs.HaltStop {
		tx.finishHalted(s, halt)
	} else if tx.Due(s.ResumeAt) {
		tx.finishSuspend(s, structs.PhaseSucceeded)
	}
}

func (tx *txn) finishSuspend(s *structs.Step, phase structs.Phase) {
	var err error
	s.Outputs, err = tx.eval().Outputs(s, nil)
	if err != nil && phase == structs.PhaseSucceeded {
		tx.finishWithError(s, err)
	} else {
		tx.finish(s, phase, s.Message)
	}
}
