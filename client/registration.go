package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const registerTimeout = 10 * time.Second

var (
	errUnregistered = errors.New("the node has not registered yet")
	errSettling     = errors.New("the node is ending tasks that the servers gave up")
	errUnconfirmed  = errors.New("no heartbeat has been confirmed since the node registered")
	errSuperseded   = errors.New("the servers have asked the node to register again")
)

// registration is the node's work under one reply to its announcement.
type registration struct {
	*session
	index structs.Index
	// settling is set if tasks must end before the node takes work, which it does under the next registration.
	settling bool
	// regained says that the servers answer again after a silence.
	regained chan struct{}
}

// stayRegistered works under one registration after another. Nothing of one is left when the next is asked for.
func (s *session) stayRegistered(ctx context.Context) {
	var pause backoff
	for {
		reply := s.register(ctx)
		if reply == nil {
			return
		}
		if !chans.IsClosed(s.registered) {
			close(s.registered)
		}
		if s.serve(ctx, reply) {
			pause = backoff{}
		}
		pause.wait(ctx)
	}
}

// register returns nil if ctx ends first.
func (s *session) register(ctx context.Context) *msg.RegisterReply {
	trouble := s.newTrouble("cannot register the node")
	for ctx.Err() == nil {
		running, answered := s.survey(ctx)
		if !answered {
			return nil
		}
		request := &msg.RegisterRequest{Node: s.describe(), Running: running}
		reply, err := callWithin(ctx, registerTimeout, transport.NodeRegister, s.servers, request)
		if err == nil {
			trouble.clear()
			return reply
		}
		s.health.set(trouble.explain(err))
		trouble.endure(ctx, err)
	}
	return nil
}

// serve returns when the node must register again, and reports whether the servers ever confirmed this registration.
func (s *session) serve(ctx context.Context, reply *msg.RegisterReply) (confirmed bool) {
	r := &registration{session: s, index: reply.Registered, settling: reply.Settling || len(reply.Stop) > 0, regained: make(chan struct{}, 1)}
	chans.Discard(s.settled) // of an earlier registration
	s.conn.Send(&proto.Orders{Settle: reply})

	var work sync.WaitGroup
	defer work.Wait()
	ctx, end := context.WithCancel(ctx)
	defer end()
	if r.settling {
		s.logger.Info("ending tasks that the servers gave up", "allocations", reply.Stop)
		s.health.set(errSettling)
	} else {
		s.health.set(errUnconfirmed)
	}
	work.Go(func() {
		defer end()
		settled := s.settled
		if !r.settling {
			settled = nil
		}
		select {
		case <-settled:
		case <-s.changed:
		case <-ctx.Done():
		}
	})
	work.Go(func() { r.follow(ctx) })
	return r.heartbeat(ctx)
}
