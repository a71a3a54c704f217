package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	registerTimeout = 10 * time.Second
	// feedWait is short for a blocking query, because orders are delayed for as long as a hung call goes unnoticed.
	feedWait    = 30 * time.Second
	feedTimeout = feedWait + 15*time.Second
)

// registration is the node's work from the servers' answer to a NodeRegister call until the node must register again.
type registration struct {
	*session
	index structs.Index
	// settling is set if tasks that the servers gave up must end first. The node then takes work only under the next registration.
	settling bool
	// reconnected says that the servers answer again after a silence.
	reconnected chan struct{}
}

// stayRegistered works under one registration after another. Nothing of one is left running when the next is asked for.
func (s *session) stayRegistered(ctx context.Context) {
	var attempts backoff
	for {
		reply := s.register(ctx)
		if reply == nil {
			return
		}
		s.outbox.setRegistration(reply) // The first report must have it too.
		if !chans.IsClosed(s.registered) {
			close(s.registered)
		}
		if confirmed := s.serve(ctx, reply); confirmed {
			attempts = backoff{}
		}
		attempts.wait(ctx)
	}
}

// register tries until the servers accept the node. It returns nil if ctx ends or the supervisor goes first.
func (s *session) register(ctx context.Context) *msg.RegisterReply {
	retry := s.newRetrier("cannot register the node")
	for ctx.Err() == nil {
		running, answered := s.survey(ctx)
		if !answered {
			return nil
		}
		chans.Take(s.supervisorsChanged) // This request has the latest list.
		node := s.node
		node.Drivers, node.Abilities, node.Supervisors = s.conn.Status.Drivers, s.conn.Status.Abilities, *s.supervisors.Load()
		node.Problems = s.Problems()
		reply, err := callWithin(ctx, registerTimeout, transport.NodeRegister, s.servers, &msg.RegisterRequest{Node: node, Running: running})
		if err == nil {
			retry.reset()
			return reply
		}
		s.health.set(retry.wrap(err))
		retry.backOff(ctx, err)
	}
	return nil
}

// serve returns when the node must register again, and reports whether the servers ever confirmed a heartbeat meanwhile.
func (s *session) serve(ctx context.Context, reply *msg.RegisterReply) (confirmed bool) {
	r := &registration{session: s, index: reply.Registered, settling: reply.Settling || len(reply.Stop) > 0, reconnected: make(chan struct{}, 1)}
	chans.Take(s.settled) // It may be left from an earlier registration.
	s.sendOrders(&proto.Orders{Settle: reply, Flush: s.flushWanted.Load()})
	var settled <-chan struct{}
	if r.settling {
		settled = s.settled
		s.logger.Info("ending tasks that the servers gave up", "allocations", reply.Stop)
		s.health.set(errSettling)
	} else {
		s.health.set(errUnconfirmed)
	}

	var work sync.WaitGroup
	defer work.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The node registers again once it has settled, when its list of supervisors changes, or when a frozen one wakes.
	work.Go(func() {
		defer cancel()
		select {
		case <-settled:
		case <-s.supervisorsChanged:
		case <-ctx.Done():
		}
	})
	work.Go(func() { r.followFeed(ctx) })
	return r.sendHeartbeats(ctx)
}

// followFeed passes the servers' orders on to the supervisor, starting with all that are open.
func (r *registration) followFeed(ctx context.Context) {
	var index structs.Index
	retry := r.newRetrier("cannot read the node's orders")
	for ctx.Err() == nil {
		// A call made before a silence may be parked at a server that has gone, so the silence's end cancels it.
		attempt, cancel := context.WithCancel(ctx)
		go func() {
			select {
			case <-r.reconnected:
				cancel()
			case <-attempt.Done():
			}
		}()
		request := &msg.FeedRequest{Node: r.node.ID, QueryOptions: msg.QueryOptions{Index: index, Wait: feedWait}}
		reply, err := callWithin(attempt, feedTimeout, transport.NodeFeed, r.servers, request)
		// The orders of a server that lags behind may be out of date.
		if seen := max(index, r.index); err == nil && reply.Index < seen {
			err = msg.Errorf(msg.CodeUnavailable, "the reply is as of index %d, and the node has seen %d", reply.Index, seen)
		}
		if err != nil {
			retry.backOff(attempt, err)
		} else if ctx.Err() == nil {
			retry.reset()
			index = reply.Index
			r.passOn(ctx, reply)
		}
		cancel()
	}
}

// passOn gives the supervisor the orders in one reply of the feed.
func (r *registration) passOn(ctx context.Context, reply *msg.FeedReply) {
	reply.Join()
	allocations := reply.Allocations
	if r.settling {
		// Only stops are passed on. The next registration reads the other orders again.
		allocations = slices.DeleteFunc(slices.Clone(allocations), func(a *structs.Allocation) bool { return !a.Stop })
	}
	cleanups := r.obeyMoves(reply)
	if len(allocations)+len(cleanups) == 0 {
		return
	}
	if awake := r.conn.answers(ctx); awake {
		r.renewals.add(allocations)
		r.sendOrders(&proto.Orders{Allocations: allocations, Cleanups: cleanups})
	} else if ctx.Err() == nil {
		r.handBack(allocations)
	}
}
