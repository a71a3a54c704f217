package cluster

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/network"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/harness"
)

func electionsWon(c *testcluster.Cluster) (n int) {
	for _, m := range c.Servers {
		n += m.Logged("election won")
	}
	return n
}

// Raft by itself would send 64 of these entries at once, which takes longer than it allows.
func TestAFollowerOnASlowLinkIsUnhealthyUntilItHasCaughtUp(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	leader := c.Leader()
	slow := testcluster.Except(c.Servers, leader)[0]
	slow.Stop()
	for i := range 70 {
		c.Write(fmt.Sprint("large-", i), strings.Repeat("x", 1_000_000))
	}
	c.Degrade(network.Quality{BitsPerSecond: 40_000_000}, slow, c.Servers...)
	slow.Start()
	// At first it may be less than five seconds behind, which is healthy.
	c.Await("the slow server has got some way, and says that it is behind", func(ctx context.Context) error {
		entry, err := slow.LastEntry(), slow.API.Health(ctx)
		if entry < 20 || !regexp.MustCompile("yet to catch up|has been behind").MatchString(fmt.Sprint(err)) {
			return fmt.Errorf("at entry %d its health is %w", entry, err)
		}
		return nil
	})
	awaitServers(c, "answer, and are healthy unless slow", func(s api.Server) bool { return s.LastIndex > 0 && s.Healthy == (s.Name != slow.Name) })
	c.AwaitHealthy()
	if got, want := slow.LastEntry(), uint64(70); got < want {
		t.Errorf("it is healthy at entry %d", got)
	}
}

// This test is not parallel. The leader's lease rests on one follower here, and would lapse if other tests starved that one of CPU.
func TestOneFollowersBrokenLinkCausesNoElection(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	leader, before := c.Leader(), electionsWon(c)
	for _, m := range testcluster.Except(c.Servers, leader) {
		timeouts := m.Logged("heartbeat timeout reached")
		c.Partition(network.Reset, m, leader)
		harness.Until(t, "it has given the leader up", func() bool {
			return m.Logged("the leader refuses connections") > 0 && m.Logged("heartbeat timeout reached") > timeouts
		})
		c.Heal()
		c.AwaitHealthy()
	}
	if won := electionsWon(c) - before; won > 0 {
		t.Errorf("there were %d elections", won)
	}
}
