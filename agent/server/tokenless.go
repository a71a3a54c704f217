package server

import (
	"context"
	"time"

	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// A server whose state has no tokens may only be behind: the cluster may have made its first token since. So it serves users
// without a token only under a lease, which it renews by asking the leader. The call that makes the first token is answered
// only once every other server has the token or has lost its lease. So stale reads need no call to the leader.
//
// Without a leader, a server may renew a lease that it still holds if every other server has no tokens or is down.
// Only on loopback can it tell a server that is down from one that is cut off.

const tokenlessLease, tokenlessRenewal = 4 * time.Second, time.Second

var errMayHaveTokens = msg.Elsewheref("this server's state has no tokens, but may be older than the first, and no leader says otherwise; " +
	"its log shows which servers are down")

// ConfirmTokenless returns nil if the server holds the lease or can renew it.
func (s *Server) ConfirmTokenless(ctx context.Context) error {
	if s.holdsTokenlessLease() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, transport.RetryWindow)
	defer cancel()
	for ctx.Err() == nil {
		switch err := s.renewWithLeader(ctx); {
		case err == nil:
			return nil
		case msg.CodeOf(err) == msg.CodeUnauthorized:
			return msg.Elsewheref("the cluster needs a token, and this server is too far behind to check one")
		case !s.expectsLeader():
			return errMayHaveTokens
		}
		_ = pause.For(ctx, pollInterval)
	}
	return errMayHaveTokens
}

// expectsLeader reports whether a leader should serve in a moment: one has been elected, or this server needs no other's vote.
func (s *Server) expectsLeader() bool {
	return s.Contact().Address != "" || len(s.cluster.Servers()) == 1
}

func (s *Server) holdsTokenlessLease() bool {
	at := s.tokenlessAt.Load()
	// A server that is a whole cluster by itself cannot fall behind once it has caught up.
	return at != nil && (s.config.Gossip == nil || time.Since(*at) < tokenlessLease)
}

// renewWithLeader renews the lease if the leader serves a call without a token, or if this server leads and has no tokens.
func (s *Server) renewWithLeader(ctx context.Context) (err error) {
	asked := time.Now()
	if route := s.Route(); route.Leader != nil {
		ctx = transport.WithOrigin(ctx, transport.Origin{User: &transport.User{}, Forwarded: true, Held: true})
		err = transport.CallWhile(ctx, route.Ctx, route.Leader, string(transport.TokenAccess), &msg.AccessRequest{}, &msg.TokenReply{})
	} else {
		_, err = s.Confirm(ctx)
	}
	if err != nil {
		return err
	}
	if s.store.View().Cluster().Tokens {
		return msg.Errorf(msg.CodeUnauthorized, "the cluster has tokens")
	}
	s.tokenlessAt.Store(&asked)
	return nil
}

// renewTokenlessLease runs until the server has the first token.
func (s *Server) renewTokenlessLease() {
	for !s.config.NeedsToken && !s.store.View().Cluster().Tokens {
		leaderChanged := s.Route().Ctx.Done()
		ctx, cancel := context.WithTimeout(s.ctx, tokenlessRenewal)
		err := s.renewWithLeader(ctx)
		cancel()
		// Without the leader's word, that of all the others will do, provided that the lease has not lapsed meanwhile.
		if err != nil && s.holdsTokenlessLease() {
			asked := time.Now()
			agreed := s.cluster.OthersAgree(s.ctx, func(other *msg.ServerStatus) bool { return other.Tokenless })
			if agreed && s.holdsTokenlessLease() {
				s.tokenlessAt.Store(&asked)
			}
		}
		wait := tokenlessRenewal
		if msg.IsElsewhere(err) && s.tokenlessAt.Load() == nil && s.expectsLeader() {
			wait = pollInterval // The first lease is only a moment away.
		}
		select {
		case <-s.ctx.Done():
			return
		case <-leaderChanged:
		case <-time.After(wait):
		}
	}
}

// SpreadTokens returns once every other server has the first token, is down, or has lost its lease.
func (s *Server) SpreadTokens(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, tokenlessLease)
	defer cancel()
	for ctx.Err() == nil {
		agreed := s.cluster.OthersAgree(ctx, func(other *msg.ServerStatus) bool { return !other.Tokenless })
		if agreed {
			return
		}
		_ = pause.For(ctx, pollInterval)
	}
}
