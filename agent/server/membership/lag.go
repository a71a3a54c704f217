package membership

import (
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

// healthyDelay is how far a healthy server may be behind in time. A count of entries says little, since one may be megabytes.
const healthyDelay = 5 * time.Second

// progress measures how far a follower is behind. It takes what the leader has committed at some instant as a goal,
// and the next goal once the follower has reached that. So it needs neither the entries' ages nor two clocks that agree.
type progress struct {
	// The follower has all that was committed at currentAt, which is zero until it has first caught up.
	currentAt time.Time
	// goalAt is zero while there is no goal.
	goal   uint64
	goalAt time.Time
}

// update records that the follower's log is known to be right up to the index has.
func (p *progress) update(has uint64) {
	if !p.goalAt.IsZero() && has >= p.goal {
		p.currentAt, p.goalAt = p.goalAt, time.Time{}
	}
}

// observe is like update, and also records the leader's commit index at an instant. A heartbeat's is zero, and says nothing.
func (p *progress) observe(has, committed uint64, at time.Time) {
	p.update(has)
	if p.goalAt.IsZero() && committed > 0 {
		p.goal, p.goalAt = committed, at
		p.update(has)
	}
}

func (p progress) isBehind() bool { return time.Since(p.currentAt) > healthyDelay }

// relayCalls passes the other servers' calls to Raft, and learns from them how far this server is behind.
func (c *Cluster) relayCalls() {
	for {
		var call raft.RPC
		select {
		case call = <-c.transport.NetworkTransport.Consumer():
		case <-c.ctx.Done():
			return
		}
		if request, ok := call.Command.(*raft.AppendEntriesRequest); ok && request.Term >= c.raft.CurrentTerm() {
			c.ownMu.Lock()
			c.own.observe(c.raft.CommitIndex(), request.LeaderCommitIndex, time.Now())
			c.ownMu.Unlock()
			limitCommit(request)
		}
		select {
		case c.transport.calls <- call:
		case <-c.ctx.Done():
			return
		}
	}
}

// Lag is the time since this server last had all that was committed, or since its start. It comes with an error if that is unhealthy.
func (c *Cluster) Lag() (time.Duration, error) {
	if c.raft.State() == raft.Leader {
		return 0, nil
	}
	c.ownMu.Lock()
	defer c.ownMu.Unlock()
	c.own.update(c.raft.CommitIndex())
	if c.own.currentAt.IsZero() {
		return time.Since(c.startedAt), fmt.Errorf("this server has yet to catch up with the leader, and is at entry %d", c.raft.LastIndex())
	}
	lag := time.Since(c.own.currentAt)
	if c.own.isBehind() {
		return lag, fmt.Errorf("this server has been behind the leader for %s, and is at entry %d", lag.Round(time.Second), c.raft.LastIndex())
	}
	return lag, nil
}
