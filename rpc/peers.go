package rpc

import (
	"context"

	"github.com/weirflow/weir/structs"
)

// leaderAskers also lets a server that cannot rule out tokens say that it knows no leader, as its health does to anybody.
func (e *endpoints) leaderAskers(c caller, request any) error {
	if c.unconfirmed && e.Leader.Contact().Address == "" {
		return nil
	}
	return anyReader(c, request)
}

func (e *endpoints) leader(context.Context, *structs.QueryOptions) (*structs.LeaderReply, error) {
	return &structs.LeaderReply{Address: e.Leader.Contact().Address}, nil
}

func (e *endpoints) status(context.Context, *structs.QueryOptions) (*structs.ServerStatus, error) {
	if e.stopping() {
		return nil, errShuttingDown
	}
	return e.Peers.Status(), nil
}

func (e *endpoints) founding(context.Context, *structs.Empty) (*structs.FoundingReply, error) {
	return e.Peers.Founding()
}

func (e *endpoints) members(ctx context.Context, _ *structs.QueryOptions) (*structs.MembersReply, error) {
	return &structs.MembersReply{Members: e.Peers.Members(ctx)}, nil
}

func (e *endpoints) removePeer(ctx context.Context, r *structs.PeerRequest) (*structs.Member, error) {
	return e.Peers.RemovePeer(ctx, r.Server)
}

func (e *endpoints) transfer(ctx context.Context, r *structs.TransferRequest) (*structs.Member, error) {
	if own := e.Peers.Status().ID; r.To == "" && r.From != own {
		return e.Peers.Transfer(ctx, own)
	}
	return e.Peers.Transfer(ctx, r.To)
}
