package scheduler

import (
	"time"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// pauseScheduling holds back timers, placement and retention, or lets them go on.
func (p *pass) pauseScheduling(e msg.PauseEvent) msg.Outcome {
	p.Cluster.Paused = e.Paused
	return msg.Outcome{}
}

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
	for timer := p.nextTimer(); timer != nil && p.Due(timer.At); timer = p.nextTimer() {
		p.Draft.Delete(timer)
		switch {
		case timer.Request != "":
			p.Draft.Delete(&structs.Request{ID: timer.Request})
		case timer.Node != "":
			p.nodes.Evict(timer)
		case timer.Step == 0:
			p.Retire(timer.Workflow)
		default:
			p.visitIfExists(timer.Workflow, timer.Step)
		}
		if p.Spent() {
			return
		}
	}
}

// expireDeadlines ends a step's backoff if that is over, and halts the step if its time has run out.
func (tx *txn) expireDeadlines(s *structs.Step) {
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

// shortenDeadline gives a step a deadline, unless it has an earlier one.
func shortenDeadline(s *structs.Step, deadline structs.Time, message string) {
	if deadline != 0 && (s.Deadline == 0 || deadline < s.Deadline) {
		s.Deadline, s.DeadlineMessage = deadline, message
	}
}
