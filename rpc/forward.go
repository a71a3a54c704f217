package rpc

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Route says where calls for the leader go. It is valid until Ctx is cancelled.
type Route struct {
	// Serving is set if this server leads and has caught up. Otherwise Leader calls the server that leads, and is nil if none is known.
	Serving bool
	Leader  transport.Caller
	// Ctx is cancelled when the leader changes.
	Ctx context.Context
	// Err is why this server cannot lead, if it knows.
	Err error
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
func serve[Request, Reply any](e *endpoints, method transport.Method[Request, Reply], access rule[Request], handle handler[Request, Reply]) {
	answerHere := guarded(e, method, access, handle)
	method.Handle(e.mux, func(ctx context.Context, request *Request) (reply *Reply, err error) {
		if _, stale := classifyRequest(request); stale {
			return answerHere(ctx, request)
		}
		// Each try sets reply and err. Retry's own error matters only if it has given up.
		gaveUp := transport.Retry(ctx, func(ctx context.Context) (<-chan struct{}, error) {
			route, origin := e.Leader.Route(), transport.OriginOf(ctx)
			switch {
			case e.stopping():
				// Stop trying on this server. The refusal lets the sender try another.
				reply, err = nil, msg.Elsewheref("%v", errShuttingDown)
				return nil, nil
			case route.Serving:
				reply, err = answerHere(ctx, request)
			case route.Leader == nil && route.Err != nil:
				reply, err = nil, msg.Elsewheref("no leader is serving, and %v", route.Err)
			case route.Leader == nil, origin.Forwarded:
				reply, err = nil, errNoLeader
			default:
				origin.Forwarded = true
				reply = new(Reply)
				err = transport.CallWhile(transport.WithOrigin(ctx, origin), route.Ctx, route.Leader, string(method), request, reply)
			}
			return route.Ctx.Done(), err
		})
		return reply, cmp.Or(gaveUp, err)
	})
}

// serveHere registers a method that each server answers for itself.
func serveHere[Request, Reply any](e *endpoints, method transport.Method[Request, Reply], access rule[Request], handle handler[Request, Reply]) {
	method.Handle(e.mux, guarded(e, method, access, handle))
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

// Nodes holds the connections of the nodes that have dialled this server. The zero value is empty.
type Nodes struct {
	mu sync.RWMutex
	// A node that has reconnected may have two callers for a while. The newer is last.
	callers map[structs.NodeID][]transport.Caller
}

// Connect routes calls for a node to caller until disconnect is called. caller must be comparable.
func (n *Nodes) Connect(id structs.NodeID, caller transport.Caller) (disconnect func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.callers == nil {
		n.callers = map[structs.NodeID][]transport.Caller{}
	}
	n.callers[id] = append(n.callers[id], caller)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.callers[id] = slices.DeleteFunc(n.callers[id], func(c transport.Caller) bool { return c == caller })
		if len(n.callers[id]) == 0 {
			delete(n.callers, id)
		}
	}
}

func (n *Nodes) caller(id structs.NodeID) transport.Caller {
	n.mu.RLock()
	defer n.mu.RUnlock()
	if callers := n.callers[id]; len(callers) > 0 {
		return callers[len(callers)-1]
	}
	return nil
}

// askHere calls a node that is connected to this server.
func askHere[Request, Reply any](ctx context.Context, e *endpoints, id structs.NodeID, method transport.Method[Request, Reply], r *Request) (*Reply, error) {
	node := e.Nodes.caller(id)
	if node == nil {
		return nil, msg.Elsewheref("the node %s is not connected", id)
	}
	return method.Call(ctx, node, r)
}

// askNode calls method on a node. If the node is not connected to this server, it calls relay on each other server, which passes
// the request on if it can. It keeps trying for a while if the state says that the node is connected.
func askNode[Request, Reply any](ctx context.Context, e *endpoints, id structs.NodeID, method, relay transport.Method[Request, Reply], r *Request) (reply *Reply, _ error) {
	// The origin is cleared so that the user's token is never sent to a node.
	err := transport.Retry(transport.WithOrigin(ctx, transport.Origin{}), func(ctx context.Context) (_ <-chan struct{}, err error) {
		reply, err = askHere(ctx, e, id, method, r)
		for _, other := range e.Peers.Others() {
			if msg.IsElsewhere(err) {
				reply, err = relay.Call(ctx, other, r)
			}
		}
		if node := e.Store.View().Node(id); msg.IsElsewhere(err) && (node == nil || !node.Connected()) {
			err = msg.Errorf(msg.CodeUnavailable, "%v", err)
		}
		return nil, err
	})
	return reply, err
}
