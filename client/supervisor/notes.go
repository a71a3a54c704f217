package supervisor

import (
	"slices"
	"time"

	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/structs"
)

// The ledger has a note of a finished allocation only until the agent has put it in its inventory, so the ledger stays small.
// Notes are sent in batches, which keeps the inventory's syncs off every task's path. The caller of every method here holds mu.

const (
	// notesDelay is how long a note waits for others.
	notesDelay = time.Second
	batchNotes = 4096
	// justListed is how long the supervisor still knows a batch that the agent has answered.
	justListed = 2 * time.Second
)

// sendNotes gives the agent a batch of notes. Those of a retiring supervisor are read by its successor.
func (s *supervisor) sendNotes() {
	if notes := s.ledger.Notes(batchNotes); len(notes) > 0 && !s.status.Retiring {
		s.agent.tell(func(news *proto.News) { news.Notes = notes })
	}
}

// flushNotes sends notes without delay, and tells the agent once there are none and no more can come.
func (s *supervisor) flushNotes() {
	s.sendNotes()
	if len(s.ledger.Notes(1))+len(s.ledger.Unconfirmed())+len(s.tasks)+len(s.inherited) == 0 {
		s.flushing = false
		s.agent.tell(func(news *proto.News) { news.Flushed = true })
	}
}

// sendNotesSoon schedules a batch, unless one is due already.
func (s *supervisor) sendNotesSoon() {
	if s.notesDue {
		return
	}
	s.notesDue = true
	time.AfterFunc(notesDelay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.notesDue = false
		s.sendNotes()
	})
}

// forgetListed drops the notes that the agent has answered, and goes on with any that are left.
func (s *supervisor) forgetListed(notes []ledger.Note) {
	if len(notes) == 0 {
		return
	}
	s.ledger.Forget(notes)
	s.listed, s.listedAt = notes, time.Now()
	if len(notes) == batchNotes {
		s.sendNotes()
	} else {
		s.sendNotesSoon()
	}
}

// wasJustListed covers the reader of a log who looked in the inventory just before the allocation moved there.
// Later only the inventory may answer, since a drain may have taken the log away, which must not read as an empty one.
func (s *supervisor) wasJustListed(id structs.AllocationID) bool {
	return time.Since(s.listedAt) < justListed && slices.ContainsFunc(s.listed, func(note ledger.Note) bool { return note.ID == id && !note.Removed })
}

// noteFinished makes a note of those of the allocations that are not open, so that they are never started, and are measured anew.
func (s *supervisor) noteFinished(ids []structs.AllocationID) {
	ids = slices.DeleteFunc(ids, s.isOpen)
	if len(ids) > 0 {
		s.ledger.Confirm(ids)
		s.sendNotesSoon()
	}
}

// noteCleanup notes the allocations whose files a clean-up has removed, in whole or in part.
func (s *supervisor) noteCleanup(cleanup *structs.Cleanup) {
	var shrunk []structs.AllocationID
	for _, order := range cleanup.Artifacts {
		if order.Held != nil && !order.Held.Kept {
			shrunk = append(shrunk, order.Held.Allocation)
		}
	}
	s.noteFinished(shrunk)
	if len(cleanup.Allocations) > 0 {
		s.ledger.Remove(cleanup.Allocations)
		s.sendNotesSoon()
	}
}
