package membership

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/internal/sockowner"
	"github.com/weirflow/weir/structs/msg"
)

// A silent leader may only be busy, so Raft waits long for it. A process that has died closes its connections and refuses
// new ones, which a busy one never does. A follower that sees both tells whoever asks that it has no leader.
//
// Raft can be made to campaign at once only without its pre-vote, so the followers hold their own. A server campaigns
// if a majority of the voters have no leader and no better log. One follower's broken link therefore disturbs nobody.
// Servers take turns in the order of their logs, which avoids a split vote. All this only brings an ordinary election
// forward: if anything fails, or the other servers are of an older version, Raft's timeouts still apply.

const (
	// campaignTurn is how long a server leaves to each one before it, and how long the others have to answer.
	campaignTurn = 250 * time.Millisecond
	// surveyPause is the wait for the other followers to notice.
	surveyPause = 10 * time.Millisecond
	// lastWords is how long after a leader's death Raft may still be handling what it had sent.
	lastWords = 150 * time.Millisecond
	// failoverWindow is about when Raft's own timeouts take over.
	failoverWindow = 2 * time.Second
)

// deadLeader is a leader that was found to be gone.
type deadLeader struct {
	id      raft.ServerID
	term    uint64
	foundAt time.Time
}

// stillFollows reports whether Raft has neither moved on from a dead leader nor heard from it again.
func (c *Cluster) stillFollows(dead *deadLeader) bool {
	_, leader := c.raft.LeaderWithID()
	return leader == dead.id && c.raft.CurrentTerm() == dead.term && c.raft.LastContact().Sub(dead.foundAt) < lastWords
}

// LeaderIsGone reports whether the leader that Raft still names has been found dead.
func (c *Cluster) LeaderIsGone() bool {
	dead := c.deadLeader.Load()
	return dead != nil && c.stillFollows(dead)
}

// watchForDeadLeader checks on the leader whenever another server closes a Raft connection.
func (c *Cluster) watchForDeadLeader() {
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.port.callerLeft:
		}
		term := c.raft.CurrentTerm()
		address, id := c.raft.LeaderWithID()
		if id != "" && id != c.ID() && c.refusesConnections(c.Locate(id, address).RPCAddr) {
			c.replace(&deadLeader{id: id, term: term, foundAt: time.Now()})
		}
	}
}

// refusesConnections also counts a connection that is accepted and then closed, as by a process in its last moment or a proxy before it.
func (c *Cluster) refusesConnections(address string) bool {
	ctx, cancel := context.WithTimeout(c.ctx, statusTimeout)
	defer cancel()
	conn, err := c.port.dialServer(ctx, address)
	if err == nil {
		conn.Close()
	}
	refusals := []error{syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.EPIPE, io.EOF, sockowner.ErrNobody}
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

// replace campaigns as soon as the others agree and this server's turn has come.
func (c *Cluster) replace(dead *deadLeader) {
	c.log.Debug("the leader refuses connections", "name", c.Locate(dead.id, "").Name)
	c.deadLeader.Store(dead)
	defer c.deadLeader.Store(nil)
	ctx, cancel := context.WithTimeout(c.ctx, failoverWindow)
	defer cancel()
	for ctx.Err() == nil && c.stillFollows(dead) {
		voters, others := c.surveyVoters(ctx, dead.id)
		turn, canWin := campaignPlan(c.handlers.Status(), others, voters)
		if canWin && time.Since(dead.foundAt) >= time.Duration(turn)*campaignTurn && c.stillFollows(dead) {
			c.campaign()
			return
		}
		_ = pause.For(ctx, surveyPause)
	}
}

// surveyVoters returns the number of voters, and the statuses of those others that answer in time. It asks nobody unless this server is a voter.
func (c *Cluster) surveyVoters(ctx context.Context, dead raft.ServerID) (int, []*msg.ServerStatus) {
	voters := slices.DeleteFunc(slices.Clone(c.Servers()), func(m raft.Server) bool { return m.Suffrage != raft.Voter })
	if !slices.ContainsFunc(voters, func(m raft.Server) bool { return m.ID == c.ID() }) {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, campaignTurn)
	defer cancel()
	statuses := make([]*msg.ServerStatus, len(voters))
	var calls sync.WaitGroup
	for i, m := range voters {
		if m.ID == dead || m.ID == c.ID() {
			continue
		}
		calls.Go(func() {
			if status, err := c.fetchStatus(ctx, string(m.ID), c.Locate(m.ID, m.Address).RPCAddr); err == nil {
				statuses[i] = status
			}
		})
	}
	calls.Wait()
	return len(voters), slices.DeleteFunc(statuses, func(status *msg.ServerStatus) bool { return status == nil })
}

// campaignPlan returns how many of the others should campaign before this server, and whether a majority would vote for it.
func campaignPlan(own *msg.ServerStatus, others []*msg.ServerStatus, voters int) (turn int, canWin bool) {
	votes := 1
	for _, other := range others {
		byLog := cmp.Or(cmp.Compare(other.LastTerm, own.LastTerm), cmp.Compare(other.LastIndex, own.LastIndex))
		if byLog > 0 || byLog == 0 && other.ID < own.ID {
			turn++
		}
		if byLog <= 0 && other.Leader == "" {
			votes++
		}
	}
	return turn, voters > 0 && 2*votes > voters
}

// campaign gives Raft the call with which a leader hands over. It gives up if Raft is busy, since the survey would be out of date.
func (c *Cluster) campaign() {
	request := &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}
	select {
	case c.transport.calls <- raft.RPC{Command: request, RespChan: make(chan raft.RPCResponse, 1)}:
	case <-time.After(campaignTurn):
	}
}
