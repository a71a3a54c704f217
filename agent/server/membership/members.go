package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

func (s *Cluster) statusOf(ctx context.Context, id, address string) (*msg.ServerStatus, error) {
	if id == s.config.ID {
		return s.config.Status(), nil
	}
	ctx, cancel := context.WithTimeout(transport.WithOrigin(ctx, transport.Origin{}), AskTimeout)
	defer cancel()
	status, err := transport.ServerStatus.Call(ctx, s.pool.To(address), &msg.QueryOptions{Stale: true})
	if err == nil && status.ID != id {
		err = fmt.Errorf("another server answers at %s", address)
	}
	return status, err
}

// Others implements rpc.Peers. It leaves out those that gossip knows to be down.
func (s *Cluster) Others() (others []transport.Caller) {
	for _, entry := range s.Servers() {
		if m := s.roster.Find(string(entry.ID)); entry.ID != s.ID() && (m.Alive || m.ID == "") {
			others = append(others, s.pool.To(s.Locate(entry.ID, entry.Address)))
		}
	}
	return others
}

// Members implements rpc.Peers. It asks each member of Raft how far it is.
func (s *Cluster) Members(ctx context.Context) []msg.Member {
	members, reached, format := s.listMembers(), s.raft.LastIndex(), s.config.Status().Data.Format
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

func (s *Cluster) listMembers() (members []msg.Member) {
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
		members = []msg.Member{{ID: s.config.ID, Name: s.config.Name, Version: s.config.Version, RPCAddr: s.config.Advertise, Status: msg.MemberAlive}}
	}
	_, leader := s.raft.LeaderWithID()
	for _, entry := range s.Servers() {
		at := slices.IndexFunc(members, func(m msg.Member) bool { return m.ID == string(entry.ID) })
		if at < 0 {
			at, members = len(members), append(members, msg.Member{ID: string(entry.ID), RPCAddr: string(entry.Address), Status: msg.MemberUnknown})
		}
		members[at].InRaft, members[at].Voter, members[at].Leader = true, entry.Suffrage == raft.Voter, entry.ID == leader
	}
	slices.SortFunc(members, func(a, b msg.Member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return members
}

// Pick finds a server by its name, ID or RPC address. A member of Raft goes before a namesake that is none.
func Pick(members []msg.Member, server string) (*msg.Member, error) {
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
func (s *Cluster) RemovePeer(ctx context.Context, server string) (*msg.Member, error) {
	m, err := s.Find(server)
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

func (s *Cluster) drop(id raft.ServerID) error {
	s.dropping.Lock()
	defer s.dropping.Unlock()
	if _, isMember := s.entryOf(id); !isMember {
		return nil
	}
	return s.raft.RemoveServer(id, 0, 0).Error()
}

func raftError(err error) error {
	if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		return ErrNotLeading
	}
	return msg.OutcomeUnknown(err)
}

// OthersAreDownOr reports whether each other member of Raft is known to be down, or gives this answer to whether it has no tokens.
func (s *Cluster) OthersAreDownOr(ctx context.Context, tokenless bool) bool {
	var asking sync.WaitGroup
	var differs atomic.Bool
	ask := func(m raft.Server) {
		address := s.Locate(m.ID, m.Address)
		status, err := s.statusOf(ctx, string(m.ID), address)
		if err == nil && status.Tokenless != tokenless || err != nil && !isDown(ctx, address) {
			differs.Store(true)
		}
	}
	for _, m := range s.Servers() {
		if m.ID != s.ID() {
			asking.Go(func() { ask(m) })
		}
	}
	asking.Wait()
	return !differs.Load()
}

// isDown reports whether nothing listens at an address on loopback. Elsewhere a refusal may be a firewall's.
func isDown(ctx context.Context, address string) bool {
	conn, err := (&net.Dialer{Timeout: AskTimeout}).DialContext(ctx, "tcp", address)
	if err == nil {
		conn.Close()
	}
	failure, failed := errors.AsType[*net.OpError](err)
	return failed && errors.Is(err, syscall.ECONNREFUSED) && failure.Addr.(*net.TCPAddr).IP.IsLoopback()
}

// ErrNotLeading sends a call on to the next leader.
var ErrNotLeading = msg.Elsewheref("the server has stopped leading")

// Find returns the server that has a name, ID or RPC address.
func (s *Cluster) Find(server string) (*msg.Member, error) { return Pick(s.listMembers(), server) }
