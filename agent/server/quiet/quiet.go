// Package quiet keeps a server's log readable. The function Raft lowers the level of routine messages, and Throttle limits repeated ones.
package quiet

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// Raft returns a logger for Raft or autopilot. It logs their routine messages at the debug level.
// Once ctx is cancelled it logs all of them at that level, since a shutdown makes their connections fail.
func Raft(ctx context.Context, log hclog.Logger) hclog.Logger { return raftLogger{log, ctx} }

type raftLogger struct {
	hclog.Logger
	ctx context.Context
}

// loweredLevels lists the messages that matter less than Raft's level says. They are about elections,
// and about servers that are down or catching up, for which the server logs messages of its own.
var loweredLevels = map[string]hclog.Level{
	"heartbeat timeout reached, starting election":        hclog.Debug,
	"Election timeout reached, restarting election":       hclog.Debug,
	"no known peers, aborting election":                   hclog.Debug,
	"not part of stable configuration, aborting election": hclog.Debug,
	"rejecting pre-vote request since we have a leader":   hclog.Debug,
	"rejecting vote request since we have a leader":       hclog.Debug,
	"failed to make requestVote RPC":                      hclog.Debug,
	"peer has newer term, stopping replication":           hclog.Debug,
	"failed to get previous log":                          hclog.Debug,
	"appendEntries rejected, sending older logs":          hclog.Debug,
	"failed to contact":                                   hclog.Debug,
	"failed to appendEntries to":                          hclog.Debug,
	"failed to decode incoming command":                   hclog.Debug,
	"failed to flush response":                            hclog.Debug,
	"failed to heartbeat to":                              hclog.Warn,
}

func (l raftLogger) Info(message string, args ...any)  { l.Debug(message, args...) }
func (l raftLogger) Warn(message string, args ...any)  { l.logLowered(hclog.Warn, message, args) }
func (l raftLogger) Error(message string, args ...any) { l.logLowered(hclog.Error, message, args) }
func (l raftLogger) Named(name string) hclog.Logger    { return raftLogger{l.Logger.Named(name), l.ctx} }
func (l raftLogger) With(args ...any) hclog.Logger     { return raftLogger{l.Logger.With(args...), l.ctx} }

func (l raftLogger) logLowered(level hclog.Level, message string, args []any) {
	if own, listed := loweredLevels[message]; listed {
		level = own
	}
	// A missing entry is how Raft finds out that a follower needs a snapshot.
	compacted := message == "failed to get log" && slices.Contains(args, any(raft.ErrLogNotFound))
	if compacted || l.ctx.Err() != nil {
		level = hclog.Debug
	}
	l.Log(level, message, args...)
}

// Throttle keeps a lasting problem from flooding the log. The zero value is ready.
type Throttle struct{ last atomic.Pointer[time.Time] }

// Do calls log, unless less than gap has passed since it last did so.
func (t *Throttle) Do(gap time.Duration, log func()) {
	last := t.last.Load()
	if last != nil && time.Since(*last) < gap {
		return
	}
	// Of several callers at once, only one wins.
	if won := t.last.CompareAndSwap(last, new(time.Now())); won {
		log()
	}
}
