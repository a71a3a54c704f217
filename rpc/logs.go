package rpc

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
)

// Nodes knows how to reach the nodes that are connected to this server. The zero value knows none.
type Nodes struct {
	mu sync.RWMutex
	// A node that has dialled again may have two for a while, the newer last.
	callers map[structs.NodeID][]transport.Caller
}

// Connect makes caller, which must be comparable, the way to a node until disconnect is called.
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
		if n.callers[id] = slices.DeleteFunc(n.callers[id], func(c transport.Caller) bool { return c == caller }); len(n.callers[id]) == 0 {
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

// logs reads from the node, through whichever server it is connected to.
func (e *endpoints) logs(ctx context.Context, r *structs.StepLogsRequest) (*structs.LogsReply, error) {
	if !callerOf(ctx).reads(structs.AllNamespaces) && !e.belongs(r) {
		// So it is for a step that a retry has reset meanwhile, whose log is being removed.
		return &structs.LogsReply{Next: r.Part.Offset, Ended: true}, nil
	}
	// The caller's token stays here.
	ctx = transport.WithOrigin(ctx, transport.Origin{})
	var reply *structs.LogsReply
	err := transport.Persist(ctx, func(ctx context.Context) (_ <-chan struct{}, err error) {
		reply, err = e.logsAnywhere(ctx, &r.Part)
		if node := e.Store.View().Node(r.Part.Node); structs.IsElsewhere(err) && (node == nil || !node.Connected()) {
			// There is no sense in waiting for it to dial.
			err = structs.Errorf(structs.CodeUnavailable, "%v", err)
		}
		return nil, err
	})
	if structs.CodeOf(err) == structs.CodeUnavailable && !e.stopping() {
		return &structs.LogsReply{Next: r.Part.Offset, Away: e.whereabouts(r.Part.Node)}, nil
	}
	return reply, err
}

// belongs reports whether the allocation is one of the namespace in which the caller has shown its rights.
func (e *endpoints) belongs(r *structs.StepLogsRequest) bool {
	view := e.Store.View()
	header, step := view.Workflow(r.Workflow), view.Step(r.Workflow, r.Step)
	return header != nil && header.Namespace == r.Namespace && step != nil && step.Allocation == r.Part.Allocation && step.Node == r.Part.Node
}

func (e *endpoints) whereabouts(id structs.NodeID) string {
	switch node := e.Store.View().Node(id); {
	case node == nil:
		return "the node that kept this log has been purged"
	case node.Connected():
		return fmt.Sprintf("the node %s, which keeps this log, does not answer", node.Name)
	default:
		return fmt.Sprintf("the node %s, which keeps this log, is away (%s)", node.Name, node.Status)
	}
}

func (e *endpoints) logsAnywhere(ctx context.Context, r *structs.LogsRequest) (*structs.LogsReply, error) {
	reply, err := e.logsHere(ctx, r)
	if !structs.IsElsewhere(err) {
		return reply, err
	}
	for _, other := range e.Peers.Others() {
		if reply, err = transport.ServerLogs.Call(ctx, other, r); !structs.IsElsewhere(err) {
			break
		}
	}
	return reply, err
}

func (e *endpoints) logsHere(ctx context.Context, r *structs.LogsRequest) (*structs.LogsReply, error) {
	node := e.Nodes.caller(r.Node)
	if node == nil {
		return nil, structs.Elsewheref("the node %s is not connected", r.Node)
	}
	return transport.ClientLogs.Call(ctx, node, r)
}
