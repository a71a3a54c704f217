package client

import (
	"context"
	"slices"

	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// declineUnread gives back the tasks that were placed on a leaving node after it last read its orders.
// They would otherwise wait for the node to return, and end as Error if it never does.
//
// The supervisor is told to stop them. So it is its ledger, as for any stop, that proves that they never started.
func (s *session) declineUnread(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	reply, err := transport.NodeFeed.Call(ctx, s.servers, &msg.FeedRequest{Node: s.node.ID})
	if err != nil || len(reply.Allocations) == 0 {
		return
	}
	running, answered := s.survey(ctx)
	if !answered {
		return
	}
	var stops []*structs.Allocation
	for _, a := range reply.Allocations {
		// A server of the first release gives no namespace. It would fail the task, which the next agent can still run.
		if _, runs := slices.BinarySearch(running, a.ID); !runs && a.Namespace != "" && !a.Restored {
			stops = append(stops, &structs.Allocation{ID: a.ID, Stop: true})
		}
	}
	if len(stops) > 0 {
		s.sendOrders(&proto.Orders{Allocations: stops})
		s.survey(ctx) // The answer comes after their reports.
	}
}
