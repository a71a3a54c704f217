package supervisor

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/logs"
	"github.com/weirflow/weir/structs"
)

const (
	// After each round the collector rests for at least shortestRest, and restFactor times as long as the round took.
	shortestRest = 250 * time.Millisecond
	restFactor   = 100
	// longestRest makes up for timers that stand still while the machine is suspended.
	longestRest = time.Hour
)

// collectLogs removes the logs that are beyond the retention, for as long as the process lives.
func (s *supervisor) collectLogs() {
	// A finished log never changes, so each is measured once.
	finished := map[structs.AllocationID]logs.Usage{}
	due := time.After(longestRest)
	for {
		select {
		case <-s.collectWanted:
		case <-due:
		}
		began := time.Now()
		s.findFinishedLogs(finished)
		due = time.After(s.removeOldLogs(finished))
		time.Sleep(max(shortestRest, restFactor*min(time.Since(began), time.Second)))
	}
}

// findFinishedLogs updates finished to hold the logs whose ends the servers have, or of which the node has no record.
func (s *supervisor) findFinishedLogs(finished map[structs.AllocationID]logs.Usage) {
	entries, _ := os.ReadDir(s.dir.Logs()) // Those that were read are still worth collecting.
	ids := make(map[structs.AllocationID]bool, len(entries))
	for _, entry := range entries {
		if id, err := strconv.ParseUint(entry.Name(), 10, 64); err == nil {
			ids[structs.AllocationID(id)] = true
		}
	}
	s.mu.Lock()
	maps.DeleteFunc(ids, func(id structs.AllocationID, _ bool) bool { return s.isOpen(id) })
	s.mu.Unlock()

	maps.DeleteFunc(finished, func(id structs.AllocationID, _ logs.Usage) bool { return !ids[id] })
	for id := range ids {
		if _, measured := finished[id]; measured {
			continue
		}
		if usage, exists := logs.Measure(s.dir.Log(id)); exists {
			finished[id] = usage
		}
	}
}

// removeOldLogs removes the oldest logs until the rest are within the retention. It returns how long it is until the next is too old.
func (s *supervisor) removeOldLogs(finished map[structs.AllocationID]logs.Usage) time.Duration {
	type log struct {
		id structs.AllocationID
		logs.Usage
	}
	var bytes int64
	oldestFirst := make([]log, 0, len(finished))
	for id, usage := range finished {
		oldestFirst = append(oldestFirst, log{id, usage})
		bytes += usage.Bytes
	}
	slices.SortFunc(oldestFirst, func(a, b log) int { return cmp.Or(a.Ended.Compare(b.Ended), cmp.Compare(a.id, b.id)) })
	s.mu.Lock()
	keep := s.retention
	s.mu.Unlock()
	for i, log := range oldestFirst {
		if left := keep.Age - max(time.Since(log.Ended), 0); left > 0 && len(finished)-i <= keep.Count && bytes <= keep.Bytes {
			return min(left, longestRest)
		}
		s.removeLog(log.id)
		bytes -= log.Bytes
	}
	return longestRest
}

// removeLog removes a log, and notes that in the ledger, so that a reader is told why it is gone.
func (s *supervisor) removeLog(id structs.AllocationID) {
	s.mu.Lock()
	// If a clean-up has removed the log meanwhile, the ledger must not hear of it again: no second clean-up would come to forget it.
	_, err := os.Lstat(s.dir.Log(id))
	firstTry := err == nil && !s.ledger.IsCollected(id)
	if firstTry {
		s.ledger.Collect(id)
	}
	s.mu.Unlock()
	if err := driver.RemoveAll(s.dir.Log(id)); firstTry {
		s.warnIf(err, "cannot remove a log", "allocation", id)
	}
}
