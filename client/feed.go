package client

import (
	"context"
	"slices"
	"time"

	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// feedWait is short for a blocking query, since orders wait for as long as a call that hangs goes unnoticed.
	feedWait    = 30 * time.Second
	feedTimeout = feedWait + 15*time.Second
)

// follow passes on the servers' orders, starting with all that are open.
func (r *registration) follow(ctx context.Context) {
	var index structs.Index
	trouble := r.newTrouble("cannot read the node's orders")
	for ctx.Err() == nil {
		attempt, giveUp := r.untilRegained(ctx)
		request := &msg.FeedRequest{Node: r.node.ID, QueryOptions: msg.QueryOptions{Index: index, Wait: feedWait}}
		switch reply, err := callWithin(attempt, feedTimeout, transport.NodeFeed, r.servers, request); {
		case ctx.Err() != nil:
		case err != nil:
			trouble.endure(attempt, err)
		case reply.Index < max(index, r.index):
			trouble.endure(attempt, msg.Errorf(msg.CodeUnavailable, "the reply is as of index %d, and the node has seen %d", reply.Index, max(index, r.index)))
		default:
			trouble.clear()
			index = reply.Index
			r.relay(reply)
		}
		giveUp()
	}
}

// untilRegained also ends when the servers answer after a silence: a call made before may be parked where they no longer are.
func (r *registration) untilRegained(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-r.regained:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

func (r *registration) relay(reply *msg.FeedReply) {
	allocations := reply.Allocations
	if r.settling {
		// The next registration reads the others again.
		allocations = slices.DeleteFunc(slices.Clone(allocations), func(a *structs.Allocation) bool { return !a.Stop })
	}
	if len(allocations)+len(reply.Cleanups) > 0 {
		r.conn.Send(&proto.Orders{Allocations: allocations, Cleanups: reply.Cleanups})
	}
}
