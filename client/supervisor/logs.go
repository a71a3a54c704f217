package supervisor

import (
	"context"
	"time"

	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/client/logs"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// orphanedLogWait paces the readers of a log whose supervisor has gone.
const orphanedLogWait = 250 * time.Millisecond

// serveLogs answers a request for part of a log, or gives up when the caller hangs up.
func (s *supervisor) serveLogs(caller *socket.Wire, request *msg.LogsRequest, finished bool) (_ *msg.LogsReply, err error) {
	defer panics.Recover(&err)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = caller.Read(make([]byte, 1)) // The caller sends nothing more, so this returns when it hangs up.
		cancel()
	}()
	wait := min(request.Wait, limits.MaxQueryWait)
	s.mu.Lock()
	i := s.inherited[request.Allocation]
	s.mu.Unlock()
	if i != nil {
		// Only the predecessor that runs the task knows when its log grows.
		if answer, err := proto.AskLogs(ctx, i.from.dir.Socket(), request, false); err == nil {
			return answer.Logs, nil
		}
		// The predecessor has gone. The files are still there, and the next request finds out who has the task by then.
		wait = min(wait, orphanedLogWait)
	}
	bounded, stop := context.WithTimeout(ctx, wait)
	defer stop()
	return s.readLogs(bounded, request, finished)
}

// readLogs answers as soon as there is a line, the task has ended, or ctx ends.
func (s *supervisor) readLogs(ctx context.Context, request *msg.LogsRequest, finished bool) (_ *msg.LogsReply, err error) {
	dir, offset := s.dir.Log(request.Allocation), request.Offset
	if request.Tail > 0 {
		if offset, err = logs.Tail(dir, request.Tail); err != nil {
			return nil, err
		}
	}
	for {
		// The watch begins before the read, so that no line can slip in between.
		complete, changed, ended := s.watchLog(request.Allocation, finished)
		reply, err := logs.Read(dir, offset)
		if err != nil {
			return nil, err
		}
		reply.Ended = complete && !reply.More
		// This too comes after the read, so that no line is both whole and unfinished.
		if request.Unfinished && !reply.More {
			reply.Unfinished = s.unfinishedLines(request.Allocation)
		}
		if len(reply.Lines) > 0 || reply.More || reply.UnfinishedVersion() != request.Seen || complete || ctx.Err() != nil {
			return reply, nil
		}
		select {
		case <-changed:
		case <-ended:
		case <-ctx.Done():
		}
	}
}

// watchLog reports whether a log is complete, and returns the channels that say when to look again if it is not.
func (s *supervisor) watchLog(id structs.AllocationID, finished bool) (complete bool, changed, ended <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tasks[id]; t != nil {
		return false, t.LogGrown(), t.ended
	}
	return finished || s.ledger.Knows(id) || s.wasJustListed(id), s.arrivals.Next(), nil
}

func (s *supervisor) unfinishedLines(id structs.AllocationID) []msg.LogLine {
	s.mu.Lock()
	t := s.tasks[id]
	s.mu.Unlock()
	if t == nil {
		return nil
	}
	return t.UnfinishedLines()
}
