package server

import (
	"time"

	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/structs"
)

// Local holds the settings of the server inside `weir run`. No flag of `weir agent` can set them.
type Local struct {
	// SkipWaits sets the clock forward to the next timer whenever no task is running.
	SkipWaits bool
	// Ignored is told each demand of a task that is dropped because the node cannot meet it. It must not block.
	Ignored func(what string)
}

// now is the time of day plus the waits that were skipped.
func (s *Server) now() structs.Time { return structs.TimeOf(time.Now()).Add(s.Ahead()) }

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
