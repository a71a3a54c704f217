package server

import (
	"sync/atomic"
	"time"

	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/structs"
)

// Local makes a server that of `weir run`. No flag of an agent leads to it.
type Local struct {
	// SkipWaits sets the clock forward to the next timer whenever no task is at work.
	SkipWaits bool
	// Ignored hears what a task runs without, since the node lacks it. The loop waits for it.
	Ignored func(what string)
}

// clock is the time of day, plus the waits that were skipped. It is held still while it is behind an earlier reading.
type clock struct {
	latest structs.Time
	ahead  atomic.Int64
}

func (c *clock) read(now time.Time) structs.Time {
	c.latest = max(c.latest, structs.TimeOf(now).Add(time.Duration(c.ahead.Load())))
	return c.latest
}

// Ahead is the sum of the waits that were skipped.
func (s *Server) Ahead() time.Duration { return time.Duration(s.clock.ahead.Load()) }

// furthestAhead keeps the clock well within what a structs.Time holds.
const furthestAhead = 100 * 365 * 24 * time.Hour

// skipWait sets the clock to the next timer if nothing else can happen before it.
// No task is at work then, so each one sees the clocks of its node and of the server a fixed time apart.
func (s *Server) skipWait(t *term, last scheduler.Result) {
	if s.config.Local == nil || !s.config.Local.SkipWaits || last.More || t.inbox.length() > 0 {
		return
	}
	next := scheduler.NextWait(s.store.View())
	if ahead := next.Sub(structs.TimeOf(time.Now())); ahead > s.Ahead() && ahead < furthestAhead {
		s.clock.ahead.Store(int64(ahead))
	}
}
