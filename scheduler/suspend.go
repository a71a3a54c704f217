package scheduler

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state/selector"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// suspendWorkflow closes the workflow's gate, through which every step is admitted.
func (p *pass) suspendWorkflow(e msg.SuspendEvent) msg.Outcome {
	return p.actOnUnfinished(e.WorkflowRef, func(r *run) *msg.Error {
		if r.peek(structs.TopSeq).Halt != nil {
			return msg.Errorf(msg.CodeConflict, "workflow %s is being stopped, so it cannot be suspended", r.header.Name)
		}
		r.header.Suspended = true
		return nil
	})
}

func (p *pass) unsuspendWorkflow(e msg.UnsuspendEvent) msg.Outcome {
	return p.actOnUnfinished(e.WorkflowRef, (*run).unsuspend)
}

func (r *run) unsuspend() *msg.Error {
	r.header.Suspended = false
	r.later(structs.TopSeq)
	return nil
}

// resumeWorkflow ends every waiting suspend step. If the workflow itself is suspended it only undoes that,
// since whoever paused a workflow has not thereby approved its steps.
func (p *pass) resumeWorkflow(e msg.ResumeEvent) msg.Outcome {
	return p.actOnUnfinished(e.WorkflowRef, func(r *run) *msg.Error {
		if r.header.Suspended {
			return r.unsuspend()
		}
		_, err := r.signal(structs.Setting{Phase: structs.PhaseSucceeded})
		return err
	})
}

func (p *pass) setSuspendSteps(e msg.SetEvent) msg.Outcome {
	return p.actOnUnfinished(e.WorkflowRef, func(r *run) *msg.Error {
		matched, err := r.signal(e.Setting)
		if err == nil && !matched {
			return msg.Errorf(msg.CodeConflict, "no waiting suspend step of workflow %s matches %q", r.header.Name, e.Selector)
		}
		return err
	})
}

// signal checks a setting against each suspend step that it is meant for, and sends it on its way to them.
func (r *run) signal(setting structs.Setting) (matched bool, refusal *msg.Error) {
	picks, err := selector.Parse(setting.Selector)
	if err != nil {
		return false, msg.Errorf(msg.CodeInvalid, "%v", err)
	}
	for waiter := range r.Draft.Waiters(structs.PersonQueue(r.header.ID)) {
		s := r.peek(waiter.Step)
		if r.wrecked() || !picks.Matches(r.Draft.Reader, r.header, s) {
			continue
		}
		err = r.eval().CheckSupply(s, setting.Outputs)
		if err == nil && setting.Phase == structs.PhaseSucceeded {
			err = r.eval().CheckResume(s, setting.Outputs)
		}
		matched = true
		if err != nil {
			return false, msg.Errorf(msg.CodeConflict, "%v", err)
		}
	}
	if matched {
		top := r.step(structs.TopSeq)
		top.Signals = append(slices.Clip(top.Signals), structs.Signal{Setting: setting, UpTo: r.header.Tickets})
		r.later(top.Seq)
	}
	return matched, nil
}

// deliverSignals carries the signals to their steps in order, and reports whether that is done.
func (r *run) deliverSignals(top *structs.Step) bool {
	for len(top.Signals) > 0 {
		signal := top.Signals[0]
		waiter := r.Draft.WaiterFrom(&structs.Waiter{Queue: structs.PersonQueue(r.header.ID), Workflow: r.header.ID, Ticket: signal.From})
		if waiter == nil || waiter.Ticket > signal.UpTo || r.wrecked() {
			top.Signals = append([]structs.Signal(nil), top.Signals[1:]...)
			continue
		}
		top.Signals = slices.Clone(top.Signals)
		top.Signals[0].From = waiter.Ticket + 1
		if picks, _ := selector.Parse(signal.Selector); picks.Matches(r.Draft.Reader, r.header, r.peek(waiter.Step)) {
			r.deliver(r.step(waiter.Step), &signal.Setting)
		}
		if r.pause(top, true) {
			return false
		}
	}
	return true
}

func (r *run) deliver(s *structs.Step, setting *structs.Setting) {
	for _, value := range setting.Outputs {
		if structs.FindParameter(s.Outputs, value.Name) == nil {
			s.Outputs = append(slices.Clip(s.Outputs), structs.Parameter{Name: value.Name, Value: r.eval().Value(value.Text)})
		}
	}
	s.Message = planning.Clip(cmp.Or(setting.Message, s.Message))
	if setting.Phase != "" {
		r.endSuspend(s, setting.Phase)
	}
	r.visit(s)
}

func (r *run) openSuspend(s *structs.Step) (err error) {
	s.ResumeAt, err = r.eval().ResumeAt(s)
	if err == nil {
		r.enqueue(s, structs.Waiter{Queue: structs.PersonQueue(r.header.ID)})
	}
	return err
}

// advanceSuspend treats the wait as running work, which a mere drain lets finish.
func (r *run) advanceSuspend(s *structs.Step, halt *structs.Halt) {
	switch {
	case halt != nil && halt.Mode >= structs.HaltStop:
		r.finishHalted(s, halt)
	case r.Due(s.ResumeAt):
		r.endSuspend(s, structs.PhaseSucceeded)
	}
}

func (r *run) endSuspend(s *structs.Step, phase structs.Phase) {
	var err error
	s.Outputs, err = r.eval().Outputs(s, nil)
	if err != nil && phase == structs.PhaseSucceeded {
		r.finish(s, structs.PhaseError, err.Error())
	} else {
		r.finish(s, phase, s.Message)
	}
}
