package server

import (
	"context"
	"time"

	"github.com/weirflow/weir/agent/server/membership"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// A state without tokens may just be older than the first one. So a server serves users without a token only under a lease,
// which it renews by asking the leader. Whoever makes the first token is answered only once every other server has it,
// or has had its lease run out. Stale reads thus need no call to the leader, and go on through an election.
//
// Without a leader, a lease that still runs is also renewed if every other server says that it has no tokens, or is down.
// Only on loopback can a server that is down be told from one that is cut off.

const tokenlessLease, tokenlessRenewal = 4 * time.Second, time.Second

var errMayHaveTokens = msg.Elsewheref("this server's state has no tokens, but may be older than the first, and no leader says otherwise; " +
	"its log shows which servers are down")

// ConfirmTokenless implements rpc.Peers.
func (s *Server) ConfirmTokenless(ctx context.Context) error {
	if s.holdsTokenlessLease() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, transport.Hold)
	defer cancel()
	for {
		switch err := s.renewWithLeader(ctx); {
		case err == nil:
			return nil
		case msg.CodeOf(err) == msg.CodeUnauthorized:
			return msg.Elsewheref("the cluster needs a token, and this server is too far behind to check one")
		}
		if !s.expectsLeader() {
			return errMayHaveTokens
		}
		if err := pause.For(ctx, handoverPause); err != nil {
			return errMayHaveTokens
		}
	}
}

// expectsLeader reports whether one should serve in a moment: it has been elected, or this server needs no other's vote.
func (s *Server) expectsLeader() bool {
	return s.Contact().Address != "" || len(s.cluster.Servers()) == 1
}

func (s *Server) holdsTokenlessLease() bool {
	at := s.tokenlessAt.Load()
	// A server that is a whole cluster by itself cannot fall behind once it has caught up.
	return at != nil && (s.config.Gossip == nil || time.Since(*at) < tokenlessLease)
}

func (s *Server) renewWithLeader(ctx context.Context) (err error) {
	asked := time.Now()
	if route := s.Route(); route.Leader != nil {
		ctx = transport.WithOrigin(ctx, transport.Origin{User: &transport.User{}, Forwarded: true, Held: true})
		err = transport.CallWhile(ctx, route.Life, route.Leader, string(transport.TokenAccess), &msg.AccessRequest{}, &msg.TokenReply{})
	} else {
		_, err = s.Confirm(ctx)
	}
	if err == nil && s.store.View().Cluster().Tokens {
		err = msg.Errorf(msg.CodeUnauthorized, "the cluster has tokens")
	}
	if err == nil {
		s.tokenlessAt.Store(&asked)
	}
	return err
}

// keepTokenlessLease runs until the server has the first token.
func (s *Server) keepTokenlessLease() {
	for !s.config.NeedsToken && !s.store.View().Cluster().Tokens {
		leaderChanged := s.Route().Life.Done()
		ctx, cancel := context.WithTimeout(s.life, membership.AskTimeout)
		err := s.renewWithLeader(ctx)
		cancel()
		if err != nil && s.holdsTokenlessLease() {
			s.renewWithPeers()
		}
		wait := tokenlessRenewal
		if msg.IsElsewhere(err) && s.tokenlessAt.Load() == nil && s.expectsLeader() {
			wait = handoverPause
		}
		select {
		case <-s.life.Done():
			return
		case <-leaderChanged:
		case <-time.After(wait):
		}
	}
}

func (s *Server) renewWithPeers() {
	asked := time.Now()
	if s.cluster.OthersAreDownOr(s.life, true) && s.holdsTokenlessLease() {
		s.tokenlessAt.Store(&asked)
	}
}

// SpreadTokens implements rpc.Peers.
func (s *Server) SpreadTokens(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, tokenlessLease)
	defer cancel()
	for ctx.Err() == nil && !s.cluster.OthersAreDownOr(ctx, false) {
		_ = pause.For(ctx, handoverPause)
	}
}
