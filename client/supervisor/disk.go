package supervisor

import (
	"errors"
	"os"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/structs"
)

const (
	// syncDelay is how long a result may wait for a sync that some launch needs anyway.
	syncDelay = 100 * time.Millisecond
	// mendEvery is how often a journal that has failed is written anew.
	mendEvery = time.Second
	// probeBytes is the least that a disk which is not full has room for.
	probeBytes = 32 << 10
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
	s.ledger.mend()
	s.mu.Unlock()
	err := s.ledger.sync()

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
	if s.draining != "" || len(s.ledger.open) == 0 || s.ledger.journal.Failure() == nil {
		return false
	}
	s.syncLater(mendEvery)
	return true
}

// logFailure is what a step is told if the disk had no room for its log, and else empty.
func logFailure(err error) string {
	if !disk.IsFull(err) {
		return ""
	}
	return driver.FileError("writing the task's log", err).Error()
}

// explainFailure names a full disk as the likely cause of a task's failure, which the task may have had no way to print.
// It tries a write, since free blocks say nothing of quotas and inodes.
func (s *supervisor) explainFailure(end *structs.TaskEnd) {
	probe, err := os.CreateTemp(s.dir.Tasks(), "probe-")
	if err == nil {
		_, err = probe.Write(make([]byte, probeBytes))
		err = errors.Join(err, probe.Close(), os.Remove(probe.Name()))
	}
	if disk.IsFull(err) {
		end.Detail = driver.FileError("running the task", err).Error()
	}
}
