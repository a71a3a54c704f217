package server

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Local holds the settings of the server inside `weir run`. No flag of `weir agent` can set them.
type Local struct {
	// SkipWaits sets the clock forward to the next timer whenever no task is running.
	SkipWaits bool
	// Ignored is told each demand of a task that is dropped because the node cannot meet it. It must not block.
	Ignored func(what string)
}

// reading is a leader's wall-clock time, and when this server learned it by the boot clock and by Go's monotonic clock.
type reading struct {
	leaderTime structs.Time
	sinceBoot  machine.Instant
	at         time.Time
}

func newReading(leaderTime structs.Time) *reading {
	return &reading{leaderTime, machine.Now(), time.Now()}
}

// expected returns what that leader's clock shows now unless it has been set. It is zero without a reading.
func (r *reading) expected() structs.Time {
	if r == nil {
		return 0
	}
	// The boot clock counts through a suspend of the machine, but only Go's clock follows the fake time of tests.
	return r.leaderTime.Add(max(time.Duration(machine.Now()-r.sinceBoot), time.Since(r.at)))
}

// clock returns the time for a pass: the time of day plus the waits that were skipped.
func (s *Server) clock(now *reading) scheduler.Clock {
	clock := scheduler.Clock{Now: now.leaderTime.Add(s.Ahead())}
	if expected := s.lastPass.Load().expected(); expected != 0 {
		clock.Expected = expected.Add(s.Ahead())
	}
	return clock
}

// shareTime tells the followers the leader's time every second, so that the next leader can see how far its own clock is ahead.
func (s *Server) shareTime(ctx context.Context) {
	for ctx.Err() == nil {
		round, cancel := context.WithTimeout(transport.WithOrigin(ctx, transport.Origin{}), time.Second)
		var calls sync.WaitGroup
		for _, other := range s.cluster.Others() {
			calls.Go(func() {
				_, _ = transport.ServerTime.Call(round, other, &msg.TimeRequest{Now: s.lastPass.Load().expected()})
			})
		}
		<-round.Done()
		calls.Wait()
		cancel()
	}
}

// NoteTime records the time that the leader has sent.
func (s *Server) NoteTime(now structs.Time) {
	if now != 0 && s.raft.State() != raft.Leader {
		s.lastPass.Store(newReading(now))
	}
}

// Ahead is the sum of the waits that were skipped.
func (s *Server) Ahead() time.Duration { return time.Duration(s.ahead.Load()) }

// maxAhead keeps the clock well within what a structs.Time holds.
const maxAhead = 100 * 365 * 24 * time.Hour

// skipWait sets the clock to the next timer if nothing else can happen before it.
// No task is running then, so the difference between the node's clock and the server's never changes during a task.
func (s *Server) skipWait(l *leadership, last scheduler.Result) {
	if s.config.Local == nil || !s.config.Local.SkipWaits || last.More || l.inbox.length() > 0 {
		return
	}
	next := scheduler.NextWait(s.store.View())
	if ahead := next.Sub(structs.TimeOf(time.Now())); ahead > s.Ahead() && ahead < maxAhead {
		s.ahead.Store(int64(ahead))
	}
}
