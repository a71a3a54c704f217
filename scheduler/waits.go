package scheduler

import (
	"slices"

	"github.com/weirflow/weir/structs"
)

// noteQueueWait records the time that a step has spent at the place which it is leaving, unless that is none.
func (r *run) noteQueueWait(s *structs.Step) {
	from := max(s.Place.Since, waitedUntil(s))
	if s.Kind == structs.KindTop || r.Now <= from {
		return
	}
	// Only a suspension shuts a gate that has no parallelism.
	gate := s.Place.Queue.Gate
	kind := s.QueueSpan(gate == structs.TopSeq && r.peek(gate).Parallelism == 0)
	if last := len(s.Waited) - 1; last >= 0 && s.Waited[last].Kind == kind {
		from, s.Waited = s.Waited[last].From, s.Waited[:last]
	}
	s.Waited = append(slices.Clip(s.Waited), structs.Span{Kind: kind, From: from, To: r.Now})
}

func (r *run) beginBackoff(s *structs.Step, until structs.Time) {
	s.NotBefore = until
	s.Waited = append(slices.Clip(s.Waited), structs.Span{Kind: structs.SpanBackoff, From: max(r.Now, waitedUntil(s))})
}

// endBackoff ends a step's backoff, if it is in one.
func (r *run) endBackoff(s *structs.Step) {
	s.NotBefore = 0
	if last := len(s.Waited) - 1; last >= 0 && s.Waited[last].To == 0 {
		s.Waited = slices.Clone(s.Waited)
		s.Waited[last].To = max(r.Now, s.Waited[last].From)
	}
}

func waitedUntil(s *structs.Step) structs.Time {
	if len(s.Waited) == 0 {
		return 0
	}
	return s.Waited[len(s.Waited)-1].To
}

// enqueue gives a step a place in a queue.
func (r *run) enqueue(s *structs.Step, place structs.Waiter) {
	r.header.Tickets++
	place.Workflow, place.Step, place.Ticket, place.Since = r.header.ID, s.Seq, r.header.Tickets, r.Now
	s.Place = &place
	r.Draft.Put(s.Place)
	r.lines.Touch(place.Queue)
	r.countWaiter(s, 1)
}

// dequeue takes a step out of its queue, if it is in one.
func (r *run) dequeue(s *structs.Step) {
	if s.Place == nil {
		return
	}
	r.noteQueueWait(s)
	r.Draft.Delete(s.Place)
	if s.Place.Queue.Kind == structs.QueueLockSet {
		r.leaveLockQueues(s)
	}
	r.lines.Touch(s.Place.Queue)
	s.Place = nil
	r.countWaiter(s, -1)
}

func (r *run) countWaiter(s *structs.Step, n int) {
	if counter := s.CountedIn(r.peek); counter != 0 {
		r.step(counter).Queued += n
	} else if s.Hidden && s.Parent != 0 {
		r.step(s.Parent).Held += n
		if n < 0 {
			r.later(s.Parent)
		}
	}
}
