package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/server/membership"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// A server writes only its own format, and an older server stops when it meets that format.
// So a newer server serves as the leader only once a majority of the voters read its format.
// It may win an election before that, since its log may be the only one that is long enough.
// It then brings an older voter up to date, and hands over.

var errTooFewUpgraded = fmt.Errorf("fewer than a majority of the voters are up and read format %d", fsm.FormatVersion)

// declineFor is how long a server reports itself as unhealthy after it has handed over to an older one. A request to transfer
// the leadership is repeated at each new leader, so the older server would otherwise hand it straight back.
const declineFor = 3 * time.Second

func (s *Server) declinesToLead() bool {
	at := s.declinedAt.Load()
	return at != nil && time.Since(*at) < declineFor
}

// checkFormat returns nil if this leader may write. Otherwise it tries to hand over to a server that may.
func (s *Server) checkFormat(ctx context.Context) error {
	if s.store.View().Cluster().DataFormat() == fsm.FormatVersion {
		return nil
	}
	members := s.cluster.Members(ctx)
	if mostAreUpgraded(members) {
		return nil
	}
	older := slices.DeleteFunc(members, func(m msg.Member) bool { return m.Format >= fsm.FormatVersion })
	successor, err := chooseSuccessor(older, "")
	if err == nil {
		s.log.Info("handing over to an older server", "name", successor.Name, "reason", errTooFewUpgraded)
		s.declinedAt.Store(new(time.Now()))
		err = s.transferTo(successor)
	}
	return msg.Elsewheref("%v", errors.Join(errTooFewUpgraded, err))
}

// mostAreUpgraded counts only the voters that have just answered, since they must carry the cluster once the older ones stop.
func mostAreUpgraded(members []msg.Member) bool {
	voters, upgraded := 0, 0
	for _, m := range members {
		if m.Voter {
			voters++
		}
		if answered := m.Data.Format != 0; m.Voter && answered && m.Format >= fsm.FormatVersion {
			upgraded++
		}
	}
	return 2*upgraded > voters
}

// Transfer hands the leadership to the named server, or to the healthy voter with the longest log. It returns the new leader.
func (s *Server) Transfer(ctx context.Context, server string) (*msg.Member, error) {
	successor, err := chooseSuccessor(s.cluster.Members(ctx), server)
	if err != nil || successor.Leader {
		return successor, err
	}
	if err := s.transferTo(successor); err != nil {
		// An earlier try of this same request may be under way, so the caller should try again.
		return nil, msg.Elsewheref("handing over to %s: %v", successor.Name, err)
	}
	ctx, cancel := context.WithTimeout(ctx, transport.RetryWindow)
	defer cancel()
	for ctx.Err() == nil {
		leader := s.router.current()
		if leader.id != "" && leader.id != s.cluster.ID() {
			return s.cluster.Find(string(leader.id))
		}
		select {
		case <-leader.ctx.Done():
		case <-ctx.Done():
		}
	}
	return nil, msg.Errorf(msg.CodeUnavailable, "%s did not take over", successor.Name)
}

func (s *Server) transferTo(successor *msg.Member) error {
	return s.raft.LeadershipTransferToServer(raft.ServerID(successor.ID), raft.ServerAddress(successor.RPCAddr)).Error()
}

// chooseSuccessor returns the named server, or without a name the follower with the longest log. It must be a healthy voter.
func chooseSuccessor(members []msg.Member, server string) (*msg.Member, error) {
	unfit := func(m msg.Member) bool { return !m.Voter || !m.Healthy }
	if server != "" {
		successor, err := membership.Pick(members, server)
		if err == nil && unfit(*successor) {
			return nil, msg.Errorf(msg.CodeConflict, "the server %s is not a healthy voter", server)
		}
		return successor, err
	}
	members = slices.DeleteFunc(members, func(m msg.Member) bool { return m.Leader || unfit(m) })
	if len(members) == 0 {
		return nil, msg.Errorf(msg.CodeConflict, "there is no other healthy voter to hand over to")
	}
	return new(slices.MaxFunc(members, func(a, b msg.Member) int { return cmp.Compare(a.LastIndex, b.LastIndex) })), nil
}

// HandOver is for a server that is about to stop. If it leads, it makes another server the leader.
// That takes milliseconds, where an election would take seconds.
func (s *Server) HandOver(ctx context.Context) {
	if s.ctx.Err() != nil || s.raft.State() != raft.Leader || len(s.cluster.Servers()) == 1 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if _, err := s.Transfer(ctx, ""); err != nil {
		s.log.Info("stopping without a successor", "reason", err)
	}
}
