package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// Status implements rpc.Peers.
func (s *Server) Status() *msg.ServerStatus {
	contact, cluster := s.Contact(), s.store.View().Cluster()
	status := &msg.ServerStatus{
		ID: s.config.ID, Lineage: cluster.Lineage, Leader: contact.Address, Serving: s.Route().Serving,
		LastIndex: s.raft.LastIndex(), LastContact: contact.Age, Format: fsm.FormatVersion, Tokenless: !cluster.Tokens,
		Data: msg.ServerData{Format: cluster.DataFormat(), Migrating: cluster.Migrating != 0, Encrypted: s.storage.ScrubbedKey() != ""},
	}
	if s.raft.State() != raft.Leader && (s.raft.LastContact().IsZero() || s.declinesToLead()) {
		status.LastContact = -1
	}
	var last raft.Log
	if s.storage.Logs.GetLog(status.LastIndex, &last) == nil {
		status.LastTerm = last.Term
	}
	for _, m := range s.members() {
		status.Servers = append(status.Servers, s.locate(m.ID, m.Address))
	}
	slices.Sort(status.Servers)
	return status
}

// Blank implements rpc.Peers.
func (s *Server) Blank() bool {
	return s.config.Gossip != nil && s.store.View().Cluster().Lineage == ""
}

func (s *Server) statusOf(ctx context.Context, id, address string) (*msg.ServerStatus, error) {
	if id == s.config.ID {
		return s.Status(), nil
	}
	ctx, cancel := context.WithTimeout(transport.WithOrigin(ctx, transport.Origin{}), askTimeout)
	defer cancel()
	status, err := transport.ServerStatus.Call(ctx, s.pool.To(address), &msg.QueryOptions{Stale: true})
	if err == nil && status.ID != id {
		err = fmt.Errorf("another server answers at %s", address)
	}
	return status, err
}

// Others implements rpc.Peers. It leaves out those that gossip knows to be down.
func (s *Server) Others() (others []transport.Caller) {
	for _, entry := range s.members() {
		if m := s.roster.Find(string(entry.ID)); entry.ID != s.id() && (m.Alive || m.ID == "") {
			others = append(others, s.pool.To(s.locate(entry.ID, entry.Address)))
		}
	}
	return others
}

// Members implements rpc.Peers. It asks each member of Raft how far it is.
func (s *Server) Members(ctx context.Context) []msg.Member {
	members, reached, format := s.listMembers(), s.raft.LastIndex(), s.store.View().Cluster().DataFormat()
	var asking sync.WaitGroup
	for i := range members {
		if m := &members[i]; m.InRaft {
			asking.Go(func() {
				if status, err := s.statusOf(ctx, m.ID, m.RPCAddr); err == nil {
					// Servers of format 1 report neither format.
					m.Format, m.Data = max(status.Format, 1), status.Data
					m.Data.Format = max(m.Data.Format, 1)
					inContact := status.Leader != "" && status.LastContact >= 0 && status.LastContact <= healthyContact
					// An older server that is sent a snapshot refuses it, and stays in contact, but never stores another entry.
					m.LastIndex, m.Healthy = status.LastIndex, inContact && status.LastIndex+healthyLag >= reached && m.Format >= format
				}
			})
		}
	}
	asking.Wait()
	return members
}

func (s *Server) listMembers() (members []msg.Member) {
	for _, m := range s.roster.All() {
		status := msg.MemberFailed
		if m.Alive && s.identity.isForeign(m.Cluster) {
			status = msg.MemberForeign
		} else if m.Alive {
			status = msg.MemberAlive
		}
		members = append(members, msg.Member{ID: m.ID, Name: m.Name, Version: m.Version, Format: m.Format, RPCAddr: m.RPCAddr, SerfAddr: m.SerfAddr, Status: status})
	}
	if s.gossip == nil {
		members = []msg.Member{{ID: s.config.ID, Name: s.config.Name, Version: s.config.Version, RPCAddr: s.Addr(), Status: msg.MemberAlive}}
	}
	_, leader := s.raft.LeaderWithID()
	for _, entry := range s.members() {
		at := slices.IndexFunc(members, func(m msg.Member) bool { return m.ID == string(entry.ID) })
		if at < 0 {
			at, members = len(members), append(members, msg.Member{ID: string(entry.ID), RPCAddr: string(entry.Address), Status: msg.MemberUnknown})
		}
		members[at].InRaft, members[at].Voter, members[at].Leader = true, entry.Suffrage == raft.Voter, entry.ID == leader
	}
	slices.SortFunc(members, func(a, b msg.Member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return members
}

// pick finds a server by its name, ID or RPC address. A member of Raft goes before a namesake that is none.
func pick(members []msg.Member, server string) (*msg.Member, error) {
	members = slices.DeleteFunc(slices.Clone(members), func(m msg.Member) bool {
		return server == "" || server != m.Name && server != m.ID && server != m.RPCAddr
	})
	if slices.ContainsFunc(members, func(m msg.Member) bool { return m.InRaft }) {
		members = slices.DeleteFunc(members, func(m msg.Member) bool { return !m.InRaft })
	}
	switch len(members) {
	case 0:
		return nil, msg.Errorf(msg.CodeNotFound, "no server has the name, ID or RPC address %.200q", server)
	case 1:
		return &members[0], nil
	}
	return nil, msg.Errorf(msg.CodeConflict, "%q could be %s or %s; give the ID", server, members[0].ID, members[1].ID)
}

// RemovePeer implements rpc.Peers.
func (s *Server) RemovePeer(ctx context.Context, server string) (*msg.Member, error) {
	m, err := pick(s.listMembers(), server)
	if err != nil {
		return nil, err
	}
	if _, err := s.statusOf(ctx, m.ID, m.RPCAddr); err == nil {
		return nil, msg.Errorf(msg.CodeConflict, "the server %s is up, and would be added again at once; stop it first", server)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err() // The question was broken off, which says nothing of the server.
	}
	if err := s.drop(raft.ServerID(m.ID)); err != nil {
		return nil, raftError(err)
	}
	m.InRaft, m.Voter = false, false
	return m, nil
}

func (s *Server) drop(id raft.ServerID) error {
	s.dropping.Lock()
	defer s.dropping.Unlock()
	if _, isMember := s.entryOf(id); !isMember {
		return nil
	}
	return s.raft.RemoveServer(id, 0, 0).Error()
}

// Transfer implements rpc.Peers.
func (s *Server) Transfer(ctx context.Context, server string) (*msg.Member, error) {
	heir, err := chooseHeir(s.Members(ctx), server)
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
		if now.id != "" && now.id != s.id() {
			return pick(s.listMembers(), string(now.id))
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
		heir, err := pick(members, server)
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
	if s.life.Err() != nil || s.raft.State() != raft.Leader || len(s.members()) == 1 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*askTimeout)
	defer cancel()
	if _, err := s.Transfer(ctx, ""); err != nil {
		s.log.Info("stopping without a successor", "reason", err)
	}
}

func raftError(err error) error {
	if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		return errNotLeading
	}
	return msg.OutcomeUnknown(err)
}
