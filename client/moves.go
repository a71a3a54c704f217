package client

import (
	"context"
	"slices"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// obeyMoves gives the mover the orders about moves in a reply of the feed, and returns the other clean-ups.
func (s *session) obeyMoves(reply *msg.FeedReply) []*structs.Cleanup {
	for _, cleanup := range reply.Cleanups {
		if cleanup.Move != nil {
			s.mover.End(cleanup.Move, func() {
				s.keeper.survey()
				s.outbox.add(&proto.News{Cleaned: []uint64{cleanup.ID}})
			})
		}
	}
	if reply.Move != nil {
		s.mover.Receive(reply.Move)
	}
	return slices.DeleteFunc(slices.Clone(reply.Cleanups), func(cleanup *structs.Cleanup) bool { return cleanup.Move != nil })
}

// awaitListed returns once the inventory has every allocation of the node, which must have no tasks.
func (c *Client) awaitListed(ctx context.Context) error {
	chans.Take(c.flushed)
	c.flushWanted.Store(true)
	defer c.flushWanted.Store(false)
	c.current.Load().Send(&proto.Orders{Flush: true})
	select {
	case <-c.flushed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
