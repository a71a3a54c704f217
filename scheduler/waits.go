package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirflow/weir/scheduler/locking"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// A step waits in a queue or for a timer. Each wait in a queue or a backoff becomes a span of its timeline, in Step.Waited.

// enqueue gives a step a new place in a queue.
func (tx *txn) enqueue(s *structs.Step, place structs.Waiter) {
	tx.header.Tickets++
	place.Workflow, place.Step, place.Ticket, place.Since = tx.header.ID, s.Seq, tx.header.Tickets, tx.Now
	tx.takePlace(s, place)
}

func (tx *txn) takePlace(s *structs.Step, place structs.Waiter) {
	s.Waiter = &place
	tx.Draft.Put(s.Waiter)
	tx.nodeQueues.Touch(place.Queue)
	tx.countWaiter(s, 1)
}

// dequeue takes a step out of its queue, if it is in one.
func (tx *txn) dequeue(s *structs.Step) {
	if s.Waiter == nil {
		return
	}
	tx.recordQueueWait(s)
	tx.Draft.Delete(s.Waiter)
	if s.Waiter.Queue.Kind == structs.QueueLockSet {
		tx.awaitLocks(s, locking.Copies(tx.Draft, s.Locks), -1)
	}
	tx.nodeQueues.Touch(s.Waiter.Queue)
	s.Waiter = nil
	tx.countWaiter(s, -1)
}

// countWaiter adds a waiting step to the counters of the step above it, or with -1 takes it away.
func (tx *txn) countWaiter(s *structs.Step, n int) {
	if counter := s.CountedIn(tx.read); counter != 0 {
		tx.edit(counter).Queued += n
	} else if s.Hidden && s.Parent != 0 {
		tx.edit(s.Parent).Held += n
		if n < 0 {
			tx.visitLater(s.Parent) // A loop starts its next item only when none is held.
		}
	}
}

// recordQueueWait adds the time that a step has spent in its queue, if any. Spans of one kind in a row become one.
func (tx *txn) recordQueueWait(s *structs.Step) {
	from := max(s.Waiter.Since, waitedUntil(s))
	if s.Kind == structs.KindTop || tx.Now <= from {
		return
	}
	// If the workflow has no parallelism, its gate can have been closed only by a suspension.
	gate := s.Waiter.Queue.Gate
	kind := s.QueueSpan(gate == structs.TopSeq && tx.read(gate).Parallelism == 0)
	if last := len(s.Waited) - 1; last >= 0 && s.Waited[last].Kind == kind {
		from, s.Waited = s.Waited[last].From, s.Waited[:last]
	}
	s.Waited = append(slices.Clip(s.Waited), structs.Span{Kind: kind, From: from, To: tx.Now})
}

func (tx *txn) beginBackoff(s *structs.Step, until structs.Time) {
	s.NotBefore = until
	s.Waited = append(slices.Clip(s.Waited), structs.Span{Kind: structs.SpanBackoff, From: max(tx.Now, waitedUntil(s))})
}

func (tx *txn) endBackoff(s *structs.Step) {
	s.NotBefore = 0
	if last := len(s.Waited) - 1; last >= 0 && s.Waited[last].To == 0 {
		s.Waited = slices.Clone(s.Waited)
		s.Waited[last].To = max(tx.Now, s.Waited[last].From)
	}
}

func waitedUntil(s *structs.Step) structs.Time {
	if len(s.Waited) == 0 {
		return 0
	}
	return s.Waited[len(s.Waited)-1].To
}

func (p *pass) nextTimer() *structs.Timer {
	return state.First(state.All[*structs.Timer](p.Draft.Reader))
}

// nextDue returns the time of the first timer or expiry, or zero.
func (p *pass) nextDue() structs.Time {
	return structs.Earliest(cmp.Or(p.nextTimer(), &structs.Timer{}).At, p.nextExpiry())
}

// timersBehind reports whether the earliest timer or expiry has been due for longer than a few passes take.
func (p *pass) timersBehind() bool {
	const slack = time.Second
	at := p.nextDue()
	return at != 0 && p.Due(at.Add(slack))
}

func (p *pass) fireTimers() {
	if p.adjusting() {
		return // A timer that has yet to move with the clock only seems to be due.
	}
	for timer := p.nextTimer(); timer != nil && p.Due(timer.At); timer = p.nextTimer() {
		p.Draft.Delete(timer)
		p.Contain("a timer", func() { p.fireTimer(timer) })
		if p.Spent() {
			return
		}
	}
}

func (p *pass) fireTimer(timer *structs.Timer) {
	switch {
	case timer.Node != "":
		p.nodes.Evict(timer)
	case timer.Step == 0:
		p.migrateTimer(timer)
	default:
		p.visitIfExists(timer.Workflow, timer.Step)
	}
}

// expireDeadlines ends a step's backoff if that is over, and halts the step if its time has run out.
func (tx *txn) expireDeadlines(s *structs.Step) {
	if tx.Due(s.NotBefore) {
		tx.endBackoff(s)
		s.Message = ""
		if s.Waiter != nil {
			tx.steerAgain(s) // The nodes of its failed starts are now only its last resort.
		}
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
