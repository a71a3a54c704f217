package rpc

import (
	"context"

	"github.com/weirflow/weir/structs/msg"
)

// leaderAskers also lets a server that cannot rule out tokens say that it knows no leader, as its health does to anybody.
func (e *endpoints) leaderAskers(c caller, request any) error {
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

func (e *endpoints) founding(context.Context, *msg.Empty) (*msg.FoundingReply, error) {
	return e.Peers.Founding()
}

func (e *endpoints) members(ctx context.Context, _ *msg.QueryOptions) (*msg.MembersReply, error) {
	return &msg.MembersReply{Members: e.Peers.Members(ctx)}, nil
}

func (e *endpoints) removePeer(ctx context.Context, r *msg.PeerRequest) (*msg.Member, error) {
	return e.Peers.RemovePeer(ctx, r.Server)
}

func (e *endpoints) transfer(ctx context.Context, r *msg.TransferRequest) (*msg.Member, error) {
	if own := e.Peers.Status().ID; r.To == "" && r.From != own {
		return e.Peers.Transfer(ctx, own)
	}
	return e.Peers.Transfer(ctx, r.To)
}
