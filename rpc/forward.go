package rpc

import (
	"cmp"
	"context"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// Route says where calls for the leader go. It is valid until Life is cancelled.
type Route struct {
	// Serving is set if this server leads and has caught up. Otherwise Leader reaches the leader, and is nil if none is known.
	Serving bool
	Leader  transport.Caller
	// Life is cancelled when the leader changes.
	Life context.Context
	// Trouble is why this server cannot lead, if it knows.
	Trouble error
}

var (
	errNoLeader     = msg.Elsewheref("no leader is serving; `weir operator raft list-peers --stale` shows which servers answer")
	errNoState      = msg.Elsewheref("this server has no state yet; its /v1/health says what it waits for")
	errShuttingDown = msg.Cutf("the server is shutting down")
)

// handler answers the calls of one method. If it returns an error, its reply is ignored.
type handler[Request, Reply any] func(context.Context, *Request) (*Reply, error)

// serve registers a method that the leader answers. Another server forwards the call, and waits out an
// election if it must. A stale query is answered by whichever server gets it.
func serve[Request, Reply any](e *endpoints, method transport.Method[Request, Reply], admit rule[Request], handle handler[Request, Reply]) {
	here := guarded(e, method, admit, handle)
	method.Handle(e.mux, func(ctx context.Context, request *Request) (reply *Reply, err error) {
		if _, stale := classifyRequest(request); stale {
			return here(ctx, request)
		}
		failure := transport.Persist(ctx, func(ctx context.Context) (<-chan struct{}, error) {
			route, origin := e.Leader.Route(), transport.OriginOf(ctx)
			switch {
			case e.stopping():
				// Stop trying on this server. The refusal lets the sender try another.
				reply, err = nil, msg.Elsewheref("%v", errShuttingDown)
				return nil, nil
			case route.Serving:
				reply, err = here(ctx, request)
			case route.Leader == nil && route.Trouble != nil:
				reply, err = nil, msg.Elsewheref("no leader is serving, and %v", route.Trouble)
			case route.Leader == nil, origin.Forwarded:
				reply, err = nil, errNoLeader
			default:
				origin.Forwarded = true
				reply = new(Reply)
				err = transport.CallWhile(transport.WithOrigin(ctx, origin), route.Life, route.Leader, string(method), request, reply)
			}
			return route.Life.Done(), err
		})
		return reply, cmp.Or(failure, err)
	})
}

// serveHere registers a method that each server answers for itself.
func serveHere[Request, Reply any](e *endpoints, method transport.Method[Request, Reply], admit rule[Request], handle handler[Request, Reply]) {
	method.Handle(e.mux, guarded(e, method, admit, handle))
}

// classifyRequest reports whether a request only reads, and whether it accepts a stale answer.
func classifyRequest(request any) (reads, stale bool) {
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
