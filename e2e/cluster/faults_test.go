package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/network"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/cluster/workload"
	"github.com/weirflow/weir/e2e/harness"
)

// targets are the agents that a fault may hit. They are all drawn before each fault, so the seed's sequence does not depend on who leads.
type targets struct {
	*testcluster.Cluster
	load                     *workload.Workload
	leader, follower, client *testcluster.Member
	mode                     network.Mode
}

func pickTargets(c *testcluster.Cluster, w *workload.Workload, random *rand.Rand) targets {
	leader := c.Leader()
	return targets{
		Cluster: c, load: w, leader: leader, follower: pick(random, testcluster.Except(c.Servers, leader)),
		client: pick(random, c.Clients), mode: pick(random, []network.Mode{network.Drop, network.Drop, network.Reset}),
	}
}

func (s targets) String() string {
	return fmt.Sprintf("leader %s, follower %s, client %s, partitions %s", s.leader, s.follower, s.client, s.mode)
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// fault is a failure that UndoFaults can undo.
type fault struct {
	name string
	do   func(targets)
}

func each(members []*testcluster.Member, inject func(*testcluster.Member)) {
	for _, m := range members {
		inject(m)
	}
}

// instantFaults take effect at once and need no working cluster, so one can come on top of any other fault.
var instantFaults = []fault{
	{"kill the leader", func(s targets) { s.leader.Kill() }},
	{"freeze the leader", func(s targets) { s.leader.Freeze() }},
	{"isolate the leader", func(s targets) { s.Isolate(s.mode, s.leader) }},
	{"cut the leader off from the servers", func(s targets) { s.Partition(s.mode, s.leader, s.Servers...) }},
	{"cut the leader off from the clients", func(s targets) { s.Partition(s.mode, s.leader, s.Clients...) }},
	{"cut the leader off from the follower", func(s targets) { s.Partition(s.mode, s.leader, s.follower) }},
	{"kill the follower", func(s targets) { s.follower.Kill() }},
	{"freeze the follower", func(s targets) { s.follower.Freeze() }},
	{"isolate the follower", func(s targets) { s.Isolate(s.mode, s.follower) }},
	{"kill the client", func(s targets) { s.client.Kill() }},
	{"freeze the client", func(s targets) { s.client.Freeze() }},
	{"isolate the client", func(s targets) { s.Isolate(s.mode, s.client) }},
	{"power off the client", func(s targets) { s.client.PowerOff() }},
}

var faults = slices.Concat(instantFaults, []fault{
	{"kill all servers", func(s targets) { each(s.Servers, (*testcluster.Member).Kill) }},
	{"power off everything", func(s targets) { each(s.Members(), (*testcluster.Member).PowerOff) }},
	{"stop the leader", func(s targets) { s.leader.Stop() }},
	{"stop the client", func(s targets) { s.client.Stop() }},
	{"hand the lead to the follower", func(s targets) { transferLeadership(s.Cluster, s.follower) }},
	{"kill the leader and then its successor", func(s targets) {
		s.leader.Kill()
		s.Leader().Kill()
	}},
	{"wipe the leader, and let it rejoin", func(s targets) { s.wipe(s.leader) }},
	{"take snapshots without the follower", func(s targets) {
		s.follower.Kill()
		s.SnapshotAt(s.leader.LastEntry(), testcluster.Except(s.Servers, s.follower)...)
	}},
	{"leave the follower behind the log's start", func(s targets) {
		s.follower.Kill()
		s.CompactPast(s.leader.LastEntry(), testcluster.Except(s.Servers, s.follower)...)
	}},
	{"isolate the client until it is lost", func(s targets) {
		s.load.Hold(s.client)
		s.Isolate(s.mode, s.client)
		s.AwaitNode(s.client, api.NodeLost)
	}},
	{"drain the client at once", func(s targets) {
		s.Await("the client is drained and undrained", func(ctx context.Context) error {
			_, err := s.API.DrainNode(ctx, s.client.Name, api.DrainOptions{Deadline: new(time.Duration(0))})
			if err == nil {
				_, err = s.API.UndrainNode(ctx, s.client.Name, api.WriteOptions{})
			}
			return err
		})
	}},
	{"move the client's logs, and meanwhile kill the leader", func(s targets) {
		s.AwaitHealthy()
		s.Run(0, "node", "drain", s.client.Name, "--deadline", "0")
		s.leader.Kill()
		awaitNodeThat(s.Cluster, s.client, "has moved its files", func(n api.Node) bool { return n.Move != nil && n.Move.Status == api.MoveDone })
		s.Run(0, "node", "drain", s.client.Name, "--undo")
	}},
})

// wipe stays within what Raft can survive: a server loses its disk only while the others are healthy.
func (s targets) wipe(m *testcluster.Member) {
	s.AwaitServers()
	m.Wipe()
	m.Start()
	s.AwaitServers()
}

// sendHistory wipes the follower, and requires that workflows on disk come with the snapshot that brings it back.
// It ends every round, since the random faults may have done nothing of the kind.
func (s targets) sendHistory(t *testing.T) {
	// The indexes are always on disk, but only workflows' ballast takes this much.
	const spilledBytes = 2 << 20
	for _, m := range s.Servers {
		harness.Until(t, m.Name+" has a snapshot with workflows on disk", func() bool { return m.CheckpointBytes() > spilledBytes })
	}
	before := s.follower.SnapshotsReceived()
	s.wipe(s.follower)
	harness.Until(t, s.follower.Name+" has been sent workflows on disk", func() bool {
		return s.follower.SnapshotsReceived() > before && s.follower.CheckpointBytes() > spilledBytes
	})
	for _, m := range s.Servers {
		t.Logf("%s has been sent %d snapshots, and has %d MiB of history in its last", m, m.SnapshotsReceived(), m.CheckpointBytes()>>20)
	}
}
