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

// ErrNotLeading sends a call on to the next leader.
var ErrNotLeading = msg.Elsewheref("the server has stopped leading")

// fetchStatus asks a server for its status, and checks that it is the one with that ID.
func (c *Cluster) fetchStatus(ctx context.Context, id, address string) (*msg.ServerStatus, error) {
	if id == c.config.ID {
		return c.handlers.Status(), nil
	}
	ctx, cancel := context.WithTimeout(transport.WithOrigin(ctx, transport.Origin{}), statusTimeout)
	defer cancel()
	status, err := transport.ServerStatus.Call(ctx, c.pool.To(address), &msg.QueryOptions{Stale: true})
	if err == nil && status.ID != id {
		err = fmt.Errorf("another server answers at %s", address)
	}
	return status, err
}

// Others returns callers for the other members of Raft, except those that gossip knows to be down.
func (c *Cluster) Others() (others []transport.Caller) {
	for _, entry := range c.Servers() {
		if m := c.roster.Find(string(entry.ID)); entry.ID != c.ID() && (m.Alive || m.ID == "") {
			others = append(others, c.Caller(entry.ID, entry.Address))
		}
	}
	return others
}

// Members lists the servers of gossip and of Raft, and asks those of Raft how far they have come.
func (c *Cluster) Members(ctx context.Context) []msg.Member {
	members, own := c.listMembers(), c.handlers.Status()
	var calls sync.WaitGroup
	for i := range members {
		if m := &members[i]; m.InRaft {
			calls.Go(func() { c.fillStatus(ctx, m, own) })
		}
	}
	calls.Wait()
	return members
}

// fillStatus completes m from its server's status, if that answers. Its health is measured against this server's own status.
func (c *Cluster) fillStatus(ctx context.Context, m *msg.Member, own *msg.ServerStatus) {
	status, err := c.fetchStatus(ctx, m.ID, m.RPCAddr)
	if err != nil {
		return
	}
	m.LastIndex, m.Data = status.LastIndex, status.Data
	// Servers of format 1 report neither format.
	m.Format, m.Data.Format = max(status.Format, 1), max(status.Data.Format, 1)
	inContact := status.Leader != "" && status.LastContact >= 0 && status.LastContact <= healthyContact
	// An older server that is sent a snapshot refuses it and stays in contact, but never stores another entry.
	m.Healthy = inContact && status.LastIndex+healthyLag >= own.LastIndex && m.Format >= own.Data.Format
}

// listMembers merges gossip's roster with Raft's configuration. It calls no other server.
func (c *Cluster) listMembers() (members []msg.Member) {
	for _, m := range c.roster.All() {
		status := msg.MemberFailed
		if m.Alive && c.identity.isForeign(m.Cluster) {
			status = msg.MemberForeign
		} else if m.Alive {
			status = msg.MemberAlive
		}
		members = append(members, msg.Member{ID: m.ID, Name: m.Name, Version: m.Version, Format: m.Format, RPCAddr: m.RPCAddr, SerfAddr: m.SerfAddr, Status: status})
	}
	if c.gossip == nil {
		members = []msg.Member{{ID: c.config.ID, Name: c.config.Name, Version: c.config.Version, RPCAddr: c.config.Advertise, Status: msg.MemberAlive}}
	}
	_, leader := c.raft.LeaderWithID()
	for _, entry := range c.Servers() {
		at := slices.IndexFunc(members, func(m msg.Member) bool { return m.ID == string(entry.ID) })
		if at < 0 {
			at = len(members)
			members = append(members, msg.Member{ID: string(entry.ID), RPCAddr: string(entry.Address), Status: msg.MemberUnknown})
		}
		members[at].InRaft, members[at].Voter, members[at].Leader = true, entry.Suffrage == raft.Voter, entry.ID == leader
	}
	slices.SortFunc(members, func(a, b msg.Member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return members
}

// Find returns the server that has a name, ID or RPC address.
func (c *Cluster) Find(server string) (*msg.Member, error) { return Pick(c.listMembers(), server) }

// Pick finds a server by its name, ID or RPC address. If several match, it prefers a member of Raft.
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

// RemovePeer removes a server that is down from Raft.
func (c *Cluster) RemovePeer(ctx context.Context, server string) (*msg.Member, error) {
	m, err := c.Find(server)
	if err != nil {
		return nil, err
	}
	if _, err := c.fetchStatus(ctx, m.ID, m.RPCAddr); err == nil {
		return nil, msg.Errorf(msg.CodeConflict, "the server %s is up, and would be added again at once; stop it first", server)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err() // The call was cancelled, so the server may well be up.
	}
	err = c.remove(raft.ServerID(m.ID))
	if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		return nil, ErrNotLeading
	} else if err != nil {
		return nil, msg.OutcomeUnknown(err)
	}
	m.InRaft, m.Voter = false, false
	return m, nil
}

func (c *Cluster) remove(id raft.ServerID) error {
	c.removing.Lock()
	defer c.removing.Unlock()
	if _, isMember := c.raftEntry(id); !isMember {
		return nil
	}
	return c.raft.RemoveServer(id, 0, 0).Error()
}

// OthersAgree reports whether every other member of Raft is known to be down, or answers with a status that agrees.
func (c *Cluster) OthersAgree(ctx context.Context, agrees func(*msg.ServerStatus) bool) bool {
	var calls sync.WaitGroup
	var differs atomic.Bool
	for _, m := range c.Servers() {
		if m.ID == c.ID() {
			continue
		}
		calls.Go(func() {
			address := c.Locate(m.ID, m.Address).RPCAddr
			status, err := c.fetchStatus(ctx, string(m.ID), address)
			if err == nil && !agrees(status) || err != nil && !isDown(ctx, address) {
				differs.Store(true)
			}
		})
	}
	calls.Wait()
	return !differs.Load()
}

// isDown reports whether nothing listens at an address on loopback. At any other address, a refusal may come from a firewall.
func isDown(ctx context.Context, address string) bool {
	conn, err := (&net.Dialer{Timeout: statusTimeout}).DialContext(ctx, "tcp", address)
	if err == nil {
		conn.Close()
	}
	failure, failed := errors.AsType[*net.OpError](err)
	return failed && errors.Is(err, syscall.ECONNREFUSED) && failure.Addr.(*net.TCPAddr).IP.IsLoopback()
}
