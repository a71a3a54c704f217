package client

import (
	"context"
	"time"

	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// reportTimeout lets the largest report through on a slow link.
const reportTimeout = 20 * time.Second

// report sends the outbox to the servers, one call at a time. What comes in meanwhile goes in the next.
func (s *session) report(ctx context.Context) {
	select {
	case <-s.registered:
	case <-ctx.Done():
		return
	}
	trouble := s.newTrouble("cannot report to the servers")
	for ctx.Err() == nil {
		request := s.outbox.next(ctx)
		if request == nil {
			return
		}
		request.Node = s.node.ID
		_, err := callWithin(ctx, reportTimeout, transport.NodeReport, s.servers, request)
		if err != nil {
			if msg.CodeOf(err) == msg.CodeTooLarge && len(request.Reports) == 1 {
				s.outbox.add(&proto.News{Reports: withoutValues(request.Reports[0], err)})
			}
			trouble.endure(ctx, err)
			continue
		}
		trouble.clear()
		var ended []structs.AllocationID
		for _, report := range request.Reports {
			if report.End != nil {
				ended = append(ended, report.ID)
			}
		}
		if len(ended) > 0 {
			s.conn.Send(&proto.Orders{Confirmed: ended})
		}
		s.outbox.remove(request)
	}
}

// withoutValues replaces a report that the servers will never take, and that would hold up all the others.
func withoutValues(report structs.AllocationReport, refusal error) []structs.AllocationReport {
	if report.End == nil {
		return nil
	}
	report.End = &structs.TaskEnd{At: report.End.At, ExitCode: report.End.ExitCode, Error: "the task's outputs were refused: " + refusal.Error()}
	return []structs.AllocationReport{report}
}
