package scheduler

import (
	"time"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

func (p *pass) nextTimer() *structs.Timer {
	return state.First(state.All[*structs.Timer](p.Draft.Reader))
}

// timersBehind reports whether the earliest timer has been due for longer than a few passes take.
func (p *pass) timersBehind() bool {
	const slack = time.Second
	timer := p.nextTimer()
	return timer != nil && p.Due(timer.At.Add(slack))
}

func (p *pass) fireTimers() {
	for {
		timer := p.nextTimer()
		if timer == nil || !p.Due(timer.At) {
			return
		}
		p.Draft.Delete(timer)
		switch {
		case timer.Request != "":
			p.Draft.Delete(&structs.Request{ID: timer.Request})
		case timer.Node != "":
			p.nodes.Evict(timer)
		case timer.Step == 0:
			p.Retire(timer.Workflow)
		default:
			p.resume(timer.Workflow, timer.Step)
		}
		if p.Spent() {
			return
		}
	}
}

// expire acts on the clocks of a step that have run out.
func (tx *txn) expire(s *structs.Step) {
	if tx.Due(s.NotBefore) {
		tx.endBackoff(s)
		s.Message = ""
	}
	if !tx.Due(s.Deadline) && !tx.Due(s.PendingDeadline) {
		return
	}
	message := s.DeadlineMessage
	if tx.Due(s.PendingDeadline) {
		message = "timeout"
	}
	tx.endBackoff(s)
	s.Deadlines = structs.Deadlines{}
	tx.halt(s, structs.Halt{Mode: structs.HaltStop, Message: message})
}

// limit brings a step's deadline forward.
func limit(s *structs.Step, deadline structs.Time, message string) {
	if deadline != 0 && (s.Deadline == 0 || deadline < s.Deadline) {
		s.Deadline, s.DeadlineMessage = deadline, message
	}
}
