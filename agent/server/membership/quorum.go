package membership

import (
	"context"
	"time"
)

// A consistent read needs proof that this server still led after the read arrived. One goroutine gets such proofs, one at
// a time, and all reads that arrive during one check share the next. A read that gives up leaves the check to the others.

// quorumCheck is one check. passed is set before done closes.
type quorumCheck struct {
	done   chan struct{}
	passed bool
}

func newQuorumCheck() *quorumCheck { return &quorumCheck{done: make(chan struct{})} }

// StillLeads reports whether a quorum has accepted this server as its leader since the call began.
// It gives up when ctx ends or lost closes.
func (c *Cluster) StillLeads(ctx context.Context, lost <-chan struct{}) bool {
	// Nobody can depose a sole server, so its reads need not queue behind Raft's writes to disk.
	if len(c.Servers()) == 1 {
		return true
	}
	check := c.nextCheck.Load()
	select {
	case c.checkWanted <- struct{}{}:
	default:
	}
	select {
	case <-check.done:
		return check.passed
	case <-ctx.Done():
	case <-lost:
	}
	return false
}

// runChecks makes the checks that StillLeads asks for, until the server stops.
func (c *Cluster) runChecks() {
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.checkWanted:
		}
		check := c.nextCheck.Swap(newQuorumCheck())
		check.passed = c.awaitQuorum()
		close(check.done)
	}
}

// awaitQuorum sends heartbeats until a quorum has accepted one that was sent after the call. VerifyLeader alone would also
// count the answer to an earlier one, which may have lain unread while this process was frozen and another leader was elected.
func (c *Cluster) awaitQuorum() bool {
	for began := time.Now(); c.ctx.Err() == nil; {
		if voters, accepted := c.transport.countAccepted(began, c.ID(), c.Servers()); 2*accepted > voters {
			return true
		}
		if err := c.raft.VerifyLeader().Error(); err != nil {
			return false
		}
	}
	return false
}
