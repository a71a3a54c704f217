package rpc

import (
	"context"
	"slices"
	"sync"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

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

// askNode calls method on a node. If the node is not connected to this server, it asks each other server to make the call,
// through the method relayed. It keeps trying for a while if the state says that the node is connected.
func askNode[Request, Reply any](ctx context.Context, e *endpoints, id structs.NodeID, method, relayed transport.Method[Request, Reply], r *Request) (reply *Reply, _ error) {
	// The origin is cleared so that the user's token is never sent to a node.
	err := transport.Persist(transport.WithOrigin(ctx, transport.Origin{}), func(ctx context.Context) (_ <-chan struct{}, err error) {
		reply, err = askHere(ctx, e, id, method, r)
		for _, other := range e.Peers.Others() {
			if msg.IsElsewhere(err) {
				reply, err = relayed.Call(ctx, other, r)
			}
		}
		if node := e.Store.View().Node(id); msg.IsElsewhere(err) && (node == nil || !node.Connected()) {
			err = msg.Errorf(msg.CodeUnavailable, "%v", err)
		}
		return nil, err
	})
	return reply, err
}
