package supervisor

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/logs"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// A sweep is followed by a rest of at least sweepRest, and restFactor times as long as it took.
	sweepRest  = 250 * time.Millisecond
	restFactor = 100
	// longestRest makes up for timers that stand still while the machine is suspended.
	longestRest = time.Hour
)

// finishedLog is a log that will not change any more.
type finishedLog struct {
	id structs.AllocationID
	logs.Usage
}

// collect removes old logs, for as long as the process lives.
func (s *supervisor) collect() {
	known := map[structs.AllocationID]logs.Usage{}
	for due := time.After(longestRest); ; {
		select {
		case <-s.sweepWanted:
		case <-due:
		}
		began := time.Now()
		due = time.After(s.sweep(known))
		time.Sleep(max(sweepRest, restFactor*min(time.Since(began), time.Second)))
	}
}

func (s *supervisor) wantSweep() {
	chans.Offer(s.sweepWanted, struct{}{})
}

// sweep removes what is beyond the retention, and returns how long it is until the next log is too old.
func (s *supervisor) sweep(known map[structs.AllocationID]logs.Usage) time.Duration {
	finished := s.finishedLogs(known)
	s.mu.Lock()
	keep := s.retention
	s.mu.Unlock()
	var bytes int64
	for _, log := range finished {
		bytes += log.Bytes
	}
	for i, log := range finished {
		if left := keep.Age - max(time.Since(log.Ended), 0); left > 0 && len(finished)-i <= keep.Count && bytes <= keep.Bytes {
			return min(left, longestRest)
		}
		s.removeLog(log.id)
		bytes -= log.Bytes
	}
	return longestRest
}

// finishedLogs lists, oldest first, the logs of which the servers have the end or the node has no record.
// known saves measuring each more than once.
func (s *supervisor) finishedLogs(known map[structs.AllocationID]logs.Usage) []finishedLog {
	entries, _ := os.ReadDir(s.dir.Logs()) // those that were read are still worth collecting
	ids := make(map[structs.AllocationID]bool, len(entries))
	for _, entry := range entries {
		if id, err := strconv.ParseUint(entry.Name(), 10, 64); err == nil {
			ids[structs.AllocationID(id)] = true
		}
	}
	s.mu.Lock()
	maps.DeleteFunc(ids, func(id structs.AllocationID, _ bool) bool { return s.isOpen(id) })
	s.mu.Unlock()
	maps.DeleteFunc(known, func(id structs.AllocationID, _ logs.Usage) bool { return !ids[id] })

	finished := make([]finishedLog, 0, len(ids))
	for id := range ids {
		usage, measured := known[id]
		if !measured {
			usage, measured = logs.Measure(s.dir.Log(id))
			if !measured {
				continue
			}
			known[id] = usage
		}
		finished = append(finished, finishedLog{id, usage})
	}
	slices.SortFunc(finished, func(a, b finishedLog) int { return cmp.Or(a.Ended.Compare(b.Ended), cmp.Compare(a.id, b.id)) })
	return finished
}

func (s *supervisor) removeLog(id structs.AllocationID) {
	s.mu.Lock()
	// If a clean-up has overtaken this, no other will come to forget the allocation.
	_, gone := os.Lstat(s.dir.Log(id))
	first := gone == nil && !s.ledger.IsCollected(id)
	if first {
		s.ledger.Collect(id)
	}
	s.mu.Unlock()
	if err := driver.RemoveAll(s.dir.Log(id)); err != nil && first {
		s.logger.Warn("cannot remove a log", "allocation", id, "error", err)
	}
}

// collectedLog stands in for a log that was removed. An error would end a reader's stream of the other tasks' logs too.
func collectedLog(offset int64) *msg.LogsReply {
	const notice = "this log is gone: its node has removed it, to keep old logs within their age, count and size"
	return &msg.LogsReply{Next: offset, Ended: true, Away: notice}
}
