package rpc

import (
	"context"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/invariant"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) serveCluster() {
	e.checking = make(chan struct{}, 1)
	serve(e, transport.StatusLeader, e.leaderAskers, e.leader)
	serve(e, transport.OperatorMembers, anyReader, e.members)
	serve(e, transport.OperatorRemovePeer, operators, e.removePeer)
	serve(e, transport.OperatorTransfer, operators, e.transfer)
	serve(e, transport.OperatorCheck, operators, e.check)
	serve(e, transport.SchedulerGet, anyReader, e.getScheduler)
	serve(e, transport.SchedulerPause, operators, e.pause)
	serve(e, transport.SystemCollect, operators, e.collect)
	serveHere(e, transport.ServerStatus, agents, e.status)
	serveHere(e, transport.ServerFounding, servers, e.founding)
	serveHere(e, transport.ServerTime, servers, e.noteTime)
}

// leaderAskers allows any reader. A server that cannot check tokens also tells anybody that it knows no leader, since /v1/health does too.
func (e *endpoints) leaderAskers(c caller, request *msg.QueryOptions) error {
	if c.unconfirmed && e.Leader.Contact().Address == "" {
		return nil
	}
	return anyReader(c, request)
}

func (e *endpoints) leader(context.Context, *msg.QueryOptions) (*msg.LeaderReply, error) {
	return &msg.LeaderReply{Address: e.Leader.Contact().Address}, nil
}

func (e *endpoints) status(context.Context, *msg.QueryOptions) (*msg.ServerStatus, error) {
	if e.stopping() {
		return nil, errShuttingDown
	}
	return e.Peers.Status(), nil
}

func (e *endpoints) noteTime(_ context.Context, request *msg.TimeRequest) (*msg.Empty, error) {
	e.Peers.NoteTime(request.Now)
	return &msg.Empty{}, nil
}

func (e *endpoints) founding(context.Context, *msg.Empty) (*msg.FoundingReply, error) {
	return e.Peers.Founding()
}

func (e *endpoints) members(ctx context.Context, _ *msg.QueryOptions) (*msg.MembersReply, error) {
	return &msg.MembersReply{Members: e.Peers.Members(ctx)}, nil
}

func (e *endpoints) removePeer(ctx context.Context, r *msg.PeerRequest) (*msg.Member, error) {
	return e.Peers.RemovePeer(ctx, r.Server)
}

// transfer hands the leadership over. If the request names no successor and From has already stopped leading, this server stays the leader.
func (e *endpoints) transfer(ctx context.Context, r *msg.TransferRequest) (*msg.Member, error) {
	if own := e.Peers.Status().ID; r.To == "" && r.From != own {
		return e.Peers.Transfer(ctx, own)
	}
	return e.Peers.Transfer(ctx, r.To)
}

// check tests the invariants on the state, and hashes it so that servers can be compared.
// That reads all history, so checks take turns, and each ends when its caller goes.
func (e *endpoints) check(ctx context.Context, options *msg.QueryOptions) (*msg.CheckReply, error) {
	if _, _, err := e.query(ctx, *options, e.watchAll); err != nil {
		return nil, err
	}
	select {
	case e.checking <- struct{}{}:
		defer func() { <-e.checking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// The view is taken only now, since holding one keeps old rows on the disk.
	view, meta, err := e.query(ctx, msg.QueryOptions{Stale: options.Stale}, e.watchAll)
	if err != nil {
		return nil, err
	}
	// A check holds whole workflows. Asking for the whole budget makes checks take turns with each other and with the largest requests.
	if err := memory.Of(ctx).Need(ctx, limits.RequestMemory.Max); err != nil {
		return nil, err
	}
	reply := &msg.CheckReply{QueryMeta: meta}
	finished := view.Until(ctx.Done(), func(view *state.View) {
		report := invariant.Check(view)
		reply.Workflows, reply.Steps, reply.Breaches = report.Workflows, report.Steps, report.Breaches
		reply.Digest, err = e.Backups.Digest(view)
	})
	if !finished {
		return nil, ctx.Err()
	}
	return reply, err
}

func (e *endpoints) getScheduler(ctx context.Context, options *msg.QueryOptions) (*msg.SchedulerReply, error) {
	view, meta, err := e.query(ctx, *options, e.watchAll)
	if err != nil {
		return nil, err
	}
	return &msg.SchedulerReply{Paused: view.Cluster().Paused, QueryMeta: meta}, nil
}

func (e *endpoints) pause(ctx context.Context, r *msg.PauseRequest) (*msg.SchedulerReply, error) {
	_, err := e.write(ctx, r.RequestID, msg.PauseEvent{Paused: r.Paused})
	return &msg.SchedulerReply{Paused: r.Paused}, err
}

// collect moves every finished workflow to the archive. It commits the request in one plan, and waits for the later plans that do the work.
func (e *endpoints) collect(ctx context.Context, r *msg.CollectRequest) (*msg.Empty, error) {
	if _, err := e.write(ctx, r.RequestID, msg.CollectEvent{}); err != nil {
		return nil, err
	}
	for options := (msg.QueryOptions{}); ; {
		view, meta, err := e.query(ctx, options, e.watchAll)
		if err != nil {
			return nil, msg.Errorf(msg.CodeOutcomeUnknown, "the collection has begun and will go on, but its end was not seen: %v", err)
		}
		if view.Cluster().CollectUpTo == 0 {
			return &msg.Empty{}, nil
		}
		options.Index = meta.Index
	}
}
