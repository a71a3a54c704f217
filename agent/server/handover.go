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

// A server writes only its own format, and an older one stops when it meets that. So a newer server serves as the leader
// only once a majority of the voters read its format. It may still win elections before that, since its log may be the
// only one that is long enough. It then brings an older voter up to date, and hands over.

var errTooFewUpgraded = fmt.Errorf("fewer than a majority of the voters are up and read format %d", fsm.FormatVersion)

// declineFor is how long a server that had to hand over reports itself as not healthy. An old leader does not know why it
// got the leadership back, and a request to transfer it is repeated at each new leader, so the two would pass it to and fro.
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
	heir, err := chooseHeir(older, "")
	if err == nil {
		s.log.Info("handing over to an older server", "name", heir.Name, "reason", errTooFewUpgraded)
		s.declinedAt.Store(new(time.Now()))
		err = s.handTo(heir)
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

// Transfer implements rpc.Peers.
func (s *Server) Transfer(ctx context.Context, server string) (*msg.Member, error) {
	heir, err := chooseHeir(s.cluster.Members(ctx), server)
	if err != nil || heir.Leader {
		return heir, err
	}
	if err := s.handTo(heir); err != nil {
		// It may be that this very request, in an earlier try, is being carried out.
		return nil, msg.Elsewheref("handing over to %s: %v", heir.Name, err)
	}
	ctx, cancel := context.WithTimeout(ctx, transport.Hold)
	defer cancel()
	for ctx.Err() == nil {
		now := s.gate.current()
		if now.id != "" && now.id != s.cluster.ID() {
			return s.cluster.Find(string(now.id))
		}
		select {
		case <-now.life.Done():
		case <-ctx.Done():
		}
	}
	return nil, msg.Errorf(msg.CodeUnavailable, "%s did not take over", heir.Name)
}

func (s *Server) handTo(heir *msg.Member) error {
	return s.raft.LeadershipTransferToServer(raft.ServerID(heir.ID), raft.ServerAddress(heir.RPCAddr)).Error()
}

func chooseHeir(members []msg.Member, server string) (*msg.Member, error) {
	unfit := func(m msg.Member) bool { return !m.Voter || !m.Healthy }
	if server != "" {
		heir, err := membership.Pick(members, server)
		if err == nil && unfit(*heir) {
			return nil, msg.Errorf(msg.CodeConflict, "the server %s is not a healthy voter", server)
		}
		return heir, err
	}
	members = slices.DeleteFunc(members, func(m msg.Member) bool { return m.Leader || unfit(m) })
	if len(members) == 0 {
		return nil, msg.Errorf(msg.CodeConflict, "there is no other healthy voter to hand over to")
	}
	return new(slices.MaxFunc(members, func(a, b msg.Member) int { return cmp.Compare(a.LastIndex, b.LastIndex) })), nil
}

// HandOver lets another server lead, if this one does. That takes milliseconds, where an election would take seconds.
func (s *Server) HandOver(ctx context.Context) {
	if s.life.Err() != nil || s.raft.State() != raft.Leader || len(s.cluster.Servers()) == 1 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*membership.AskTimeout)
	defer cancel()
	if _, err := s.Transfer(ctx, ""); err != nil {
		s.log.Info("stopping without a successor", "reason", err)
	}
}
