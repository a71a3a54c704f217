package rpc

import (
	"cmp"
	"context"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// Route is the way to the leader, for as long as Life lasts.
type Route struct {
	// Serving is set if this server leads and has caught up. Otherwise Leader is nil unless another is known to lead.
	Serving bool
	Leader  transport.Caller
	Life    context.Context
	// Trouble is why this server cannot lead, if it knows.
	Trouble error
}

var (
	errNoLeader     = msg.Elsewheref("no leader is serving; `weir operator raft list-peers --stale` shows which servers answer")
	errBlank        = msg.Elsewheref("this server has no state yet; its /v1/health says what it waits for")
	errShuttingDown = msg.Cutf("the server is shutting down")
)

type handler[Request, Reply any] func(context.Context, *Request) (*Reply, error)

// serve adds a method that the leader answers, or any server if the request is a stale query.
func serve[Request, Reply any](e *endpoints, method transport.Method[Request, Reply], admit rule[Request], handle handler[Request, Reply]) {
	here := guarded(e, method, admit, handle)
	method.Handle(e.mux, func(ctx context.Context, request *Request) (reply *Reply, err error) {
		if _, stale := kindOf(request); stale {
			return here(ctx, request)
		}
		failure := transport.Persist(ctx, func(ctx context.Context) (<-chan struct{}, error) {
			route, origin := e.Leader.Route(), transport.OriginOf(ctx)
			switch {
			case e.stopping():
				// There is nothing to wait for here, but whoever sent the call may try another server.
				reply, err = nil, msg.Elsewheref("%v", errShuttingDown)
				return nil, nil
			case route.Serving:
				reply, err = here(ctx, request)
			case route.Leader == nil && route.Trouble != nil:
				reply, err = nil, msg.Elsewheref("no leader is serving, and %v", route.Trouble)
			case route.Leader == nil, origin.Forwarded:
				reply, err = nil, errNoLeader
			default:
				origin.Forwarded, reply = true, new(Reply)
				err = transport.CallWhile(transport.WithOrigin(ctx, origin), route.Life, route.Leader, string(method), request, reply)
			}
			return route.Life.Done(), err
		})
		return reply, cmp.Or(failure, err)
	})
}

// serveHere adds a method that each server answers for itself.
func serveHere[Request, Reply any](e *endpoints, method transport.Method[Request, Reply], admit rule[Request], handle handler[Request, Reply]) {
	method.Handle(e.mux, guarded(e, method, admit, handle))
}

func kindOf(request any) (reads, stale bool) {
	query, reads := request.(msg.Query)
	return reads, reads && query.Options().Stale
}

func (e *endpoints) stopping() bool {
	select {
	case <-e.Stopping:
		return true
	default:
		return false
	}
}
