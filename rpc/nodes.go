package rpc

import (
	"cmp"
	"context"
	"slices"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) serveNodes() {
	serve(e, transport.NodeRegister, theNode, e.register)
	serve(e, transport.NodeHeartbeat, theNode, e.heartbeat)
	serve(e, transport.NodeLeave, theNode, e.leave)
	serve(e, transport.NodeFeed, theNode, e.feed)
	serve(e, transport.NodeReport, theNode, e.report)
	serve(e, transport.NodeArtifact, theNode, e.relayArtifact)
	serve(e, transport.NodeList, anyReader, e.listNodes)
	serve(e, transport.NodeDrain, operators, e.drain)
	serve(e, transport.NodePurge, operators, e.purge)
	serve(e, transport.ClaimList, listers, e.listClaims)
	e.serveMoves()
}

// theNode allows the node that a request names, and servers. So no node can read another's tasks and their secrets.
func theNode[R msg.OfNode](c caller, r R) error {
	if node := r.NodeID(); c.User != nil || c.Node != "" && c.Node != node {
		return msg.Errorf(msg.CodeForbidden, "only the node %.80s may speak for it", node)
	}
	return nil
}

// register records a node. The reply says which of its tasks to stop, and which the servers know to have started.
func (e *endpoints) register(ctx context.Context, r *msg.RegisterRequest) (*msg.RegisterReply, error) {
	node := r.Node.ID
	if node == "" || r.Node.Name == "" {
		return nil, msg.Errorf(msg.CodeInvalid, "a node needs an ID and a name")
	}
	receipt, err := e.write(ctx, "", msg.RegisterEvent{Node: r.Node, Running: r.Running})
	if err != nil {
		return nil, err
	}
	view, _, err := e.query(ctx, msg.QueryOptions{}, watchScope(structs.FeedScope(node)))
	if err != nil {
		return nil, err
	}
	reply := &msg.RegisterReply{Registered: receipt.Node.Registered, Settling: receipt.Node.Status == structs.NodeSettling, KeepsHealth: true}
	for _, id := range r.Running {
		if view.Allocation(node, id) == nil {
			reply.Stop = append(reply.Stop, id)
		}
	}
	for allocation := range view.Allocations(node) {
		if step := view.Step(allocation.Workflow, allocation.Step); step != nil && step.RanAt != 0 {
			reply.Started = append(reply.Started, allocation.ID)
		}
	}
	return reply, nil
}

func (e *endpoints) heartbeat(ctx context.Context, r *msg.HeartbeatRequest) (*msg.HeartbeatReply, error) {
	// Record the heartbeat before reading the node's status. The leader's check for silence reads the two in the opposite order,
	// so it never counts a lease as lapsed over a time in which it was renewed.
	e.Leader.Heard(r.Node)
	view, _, err := e.query(ctx, msg.QueryOptions{}, watchScope(structs.ScopeNodes))
	if err != nil {
		return nil, err
	}
	node := view.Node(r.Node)
	current := node != nil && node.Registered == r.Registered && node.Connected()
	if !current {
		return &msg.HeartbeatReply{}, nil
	}
	return &msg.HeartbeatReply{Current: true, LacksAbilities: node.Abilities == 0, WantsHealth: !structs.SameProblems(node.Problems, r.Problems)}, nil
}

func (e *endpoints) leave(ctx context.Context, r *msg.LeaveRequest) (*msg.Empty, error) {
	_, err := e.write(ctx, "", msg.LeaveEvent{Node: r.Node})
	return &msg.Empty{}, err
}

// feed answers a node's blocking query with the orders that are newer than its index.
func (e *endpoints) feed(ctx context.Context, r *msg.FeedRequest) (*msg.FeedReply, error) {
	view, meta, err := e.query(ctx, r.QueryOptions, watchScope(structs.FeedScope(r.Node)))
	if err != nil {
		return nil, err
	}
	reply := &msg.FeedReply{QueryMeta: meta, Move: moveOrder(view, r.Node, r.Index), Values: map[string]string{}}
	for allocation := range view.Allocations(r.Node) {
		if allocation.Index > r.Index {
			reply.Allocations = append(reply.Allocations, allocation)
			view.AddCutValues(reply.Values, allocation)
		}
	}
	// A node of the first release, which states no abilities, would run the tasks with parts missing.
	if node := view.Node(r.Node); node != nil && node.Abilities == 0 {
		reply.Join()
	}
	for cleanup := range view.Cleanups(r.Node) {
		if cleanup.Index > r.Index {
			reply.Cleanups = append(reply.Cleanups, cleanup)
		}
	}
	return reply, nil
}

// report commits what has happened on a node. Each item is a separate write, so that a long report can be spread over several plans.
func (e *endpoints) report(ctx context.Context, r *msg.ReportRequest) (*msg.Empty, error) {
	writes := make([]msg.Write, 0, len(r.Reports)+len(r.Cleaned))
	if health := r.Health; health != nil {
		writes = append(writes, msg.Write{Event: msg.HealthEvent{Node: r.Node, Problems: health.Problems}})
		for _, id := range health.Unsent {
			end := &structs.TaskEnd{Error: "the node's supervisor does not answer", NeverStarted: true, Interrupted: true}
			writes = append(writes, msg.Write{Event: msg.ReportEvent{Node: r.Node, Report: structs.AllocationReport{ID: id, End: end}, Registered: health.Registered}})
		}
	}
	var fenced []structs.AllocationID
	for _, report := range r.Reports {
		event := msg.ReportEvent{Node: r.Node, Report: report}
		if report.End != nil && report.End.NeverStarted {
			event.Registered, fenced = r.Registered, append(fenced, report.ID)
		}
		writes = append(writes, msg.Write{Event: event})
	}
	for _, cleanup := range r.Cleaned {
		writes = append(writes, msg.Write{Event: msg.CleanedEvent{Node: r.Node, Cleanup: cleanup, Undeleted: r.Undeleted[cleanup]}})
	}
	outcomes, err := e.Leader.Write(ctx, writes...)
	// The node must not forget an end that was void. If it still stands by that, it says so again under its new registration.
	if slices.ContainsFunc(fenced, func(id structs.AllocationID) bool { return e.Store.View().Allocation(r.Node, id) != nil }) {
		err = cmp.Or[error](err, msg.Errorf(msg.CodeUnavailable, "the node has registered again since it made this report"))
	}
	return &msg.Empty{}, cmp.Or(err, firstRefusal(outcomes))
}

func (e *endpoints) listNodes(ctx context.Context, r *msg.ListRequest) (*msg.Page[*structs.Node], error) {
	return listByKey(ctx, e, r, structs.ScopeNodes, allRows, func(_ *state.View, n *structs.Node) (*structs.Node, bool) { return n, true })
}

func (e *endpoints) drain(ctx context.Context, r *msg.DrainRequest) (*msg.DrainReply, error) {
	if r.Deadline != nil && (*r.Deadline < 0 || r.Undo) {
		return nil, msg.Errorf(msg.CodeInvalid, "a deadline is for the start of a drain, and cannot be negative")
	}
	event := msg.DrainEvent{Node: r.Name, Deadline: r.Deadline, Undo: r.Undo, Move: !r.Undo && !r.NoMove, To: r.To}
	if event.Move {
		event.Shortfalls = e.shortfalls(ctx, r.Name)
	}
	receipt, err := e.writeNamed(ctx, &r.ObjectRequest, event)
	if err != nil || r.Undo {
		return &msg.DrainReply{Node: receipt.Node}, err
	}
	// The receipt was made before the same plan looked for a receiver.
	view, node := e.Store.View(), receipt.Node
	if latest := view.Node(node.ID); latest != nil && latest.Draining {
		node = latest
	}
	return &msg.DrainReply{Node: node, Warnings: drainWarnings(view, node)}, nil
}

func (e *endpoints) purge(ctx context.Context, r *msg.ObjectRequest) (*structs.Node, error) {
	receipt, err := e.writeNamed(ctx, r, msg.PurgeEvent{Node: r.Name})
	return receipt.Node, err
}
