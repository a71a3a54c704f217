package supervisor

import (
	"time"
)

const (
	// syncDelay is how long a result may wait for a sync that some launch needs anyway.
	syncDelay = 100 * time.Millisecond
	// mendEvery is how often a journal that has failed is written anew.
	mendEvery = time.Second
)

// syncLater sees to it that the ledger reaches the disk. The caller holds mu.
func (s *supervisor) syncLater(delay time.Duration) {
	if s.syncSoon == nil {
		s.syncSoon = time.AfterFunc(delay, s.syncResults)
	}
}

func (s *supervisor) syncResults() {
	s.mu.Lock()
	s.syncSoon = nil
	s.ledger.Repair()
	s.mu.Unlock()
	err := s.ledger.Sync()

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		if !s.unsynced {
			s.logger.Error("cannot keep results on disk; retrying", "error", err)
		}
		s.syncLater(mendEvery)
	}
	s.unsynced = err != nil
	s.finishIfIdle()
}

// staysForResults reports whether an exit would lose results that the disk has refused. The caller holds mu.
func (s *supervisor) staysForResults() bool {
	if s.draining != "" || !s.ledger.IsFailing() || len(s.ledger.Unconfirmed()) == 0 {
		return false
	}
	s.syncLater(mendEvery)
	return true
}
