package supervisor

import (
	"context"

	"github.com/weirflow/weir/client/logs"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// readLogs answers a request as soon as there is a line or the task has ended, and else when the wait is over.
func (s *supervisor) readLogs(caller *proto.Wire, request *msg.LogsRequest) (*msg.LogsReply, error) {
	ctx, cancel := context.WithTimeout(context.Background(), min(request.Wait, limits.MaxQueryWait))
	defer cancel()
	go func() {
		_, _ = caller.Read(make([]byte, 1)) // returns when the caller hangs up
		cancel()
	}()

	dir, offset := s.dir.Log(request.Allocation), request.Offset
	if request.Tail > 0 {
		var err error
		offset, err = logs.Tail(dir, request.Tail)
		if err != nil {
			return nil, err
		}
	}
	for {
		// Looked at before the files, so that no line can slip in between.
		over, changed, ended := s.watchLog(request.Allocation)
		reply, err := logs.Read(dir, offset)
		if err != nil {
			return nil, err
		}
		// Looked at after the files, which may have been half removed.
		if s.ledger.IsCollected(request.Allocation) {
			return collectedLog(request.Offset), nil
		}
		reply.Ended = over && !reply.More
		if len(reply.Lines) > 0 || reply.More || over || ctx.Err() != nil {
			return reply, nil
		}
		select {
		case <-changed:
		case <-ended:
		case <-ctx.Done():
		}
	}
}

// watchLog reports whether a log is complete, and else returns the channels that tell when to look again.
func (s *supervisor) watchLog(id structs.AllocationID) (over bool, changed, ended <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tasks[id]; t != nil {
		return false, t.LogGrown(), t.ended
	}
	return s.ledger.Knows(id), s.arrivals.Next(), nil
}
