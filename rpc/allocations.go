package rpc

import (
	"context"
	"sync"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// Nodes knows how to reach the nodes that are connected to this server. The zero value knows none.
type Nodes struct {
	mu      sync.RWMutex
	callers map[structs.NodeID]transport.Caller
}

// Connect makes caller the way to a node.
func (n *Nodes) Connect(id structs.NodeID, caller transport.Caller) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.callers == nil {
		n.callers = map[structs.NodeID]transport.Caller{}
	}
	n.callers[id] = caller
}

func (n *Nodes) caller(id structs.NodeID) transport.Caller {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.callers[id]
}

func (e *endpoints) logs(ctx context.Context, r *structs.LogsRequest) (*structs.LogsReply, error) {
	node := e.Nodes.caller(r.Node)
	if node == nil {
		return nil, structs.Errorf(structs.CodeUnavailable, "the node %s, which keeps this log, is not connected", r.Node)
	}
	return transport.ClientLogs.Call(ctx, node, r)
}

func (e *endpoints) listAllocations(ctx context.Context, r *structs.ListRequest) (*structs.Page[structs.PlacedStep], error) {
	view, meta, p, err := e.queryList(ctx, r, structs.ScopeAllocations)
	if err != nil {
		return nil, err
	}
	pick := func(a *structs.Allocation) (structs.PlacedStep, bool) {
		item := structs.PlacedStep{Header: view.Workflow(a.Workflow), Step: view.Step(a.Workflow, a.Step)}
		return item, item.Header != nil && item.Step != nil &&
			(r.Namespace == structs.AllNamespaces || r.Namespace == item.Header.Namespace)
	}
	return fillByKey(p, meta, state.All[*structs.Allocation](view.Reader), pick), nil
}
