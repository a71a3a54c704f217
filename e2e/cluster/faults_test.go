package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/network"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/cluster/workload"
)

// scene is what a fault works on. Its parts are cast before each, so the seed's draws do not depend on who leads.
type scene struct {
	*testcluster.Cluster
	load                     *workload.Workload
	leader, follower, client *testcluster.Member
	cut                      network.Cut
}

func cast(c *testcluster.Cluster, w *workload.Workload, dice *rand.Rand) scene {
	leader := c.Leader()
	return scene{
		Cluster: c, load: w, leader: leader, follower: pick(dice, testcluster.Except(c.Servers, leader)),
		client: pick(dice, c.Clients), cut: pick(dice, []network.Cut{network.Drop, network.Drop, network.Reset}),
	}
}

func (s scene) String() string {
	return fmt.Sprintf("leader %s, follower %s, client %s, cuts %s", s.leader, s.follower, s.client, s.cut)
}

func pick[T any](dice *rand.Rand, from []T) T { return from[dice.IntN(len(from))] }

// fault is a harm that Revive undoes.
type fault struct {
	name string
	do   func(scene)
}

func each(members []*testcluster.Member, harm func(*testcluster.Member)) {
	for _, m := range members {
		harm(m)
	}
}

// blows take effect at once and need nothing of the cluster, so one can come on top of any fault.
var blows = []fault{
	{"kill the leader", func(s scene) { s.leader.Kill() }},
	{"freeze the leader", func(s scene) { s.leader.Freeze() }},
	{"isolate the leader", func(s scene) { s.Isolate(s.cut, s.leader) }},
	{"cut the leader off from the servers", func(s scene) { s.Sever(s.cut, s.leader, s.Servers...) }},
	{"cut the leader off from the clients", func(s scene) { s.Sever(s.cut, s.leader, s.Clients...) }},
	{"cut the leader off from the follower", func(s scene) { s.Sever(s.cut, s.leader, s.follower) }},
	{"kill the follower", func(s scene) { s.follower.Kill() }},
	{"freeze the follower", func(s scene) { s.follower.Freeze() }},
	{"isolate the follower", func(s scene) { s.Isolate(s.cut, s.follower) }},
	{"kill the client", func(s scene) { s.client.Kill() }},
	{"freeze the client", func(s scene) { s.client.Freeze() }},
	{"isolate the client", func(s scene) { s.Isolate(s.cut, s.client) }},
	{"power off the client", func(s scene) { s.client.PowerOff() }},
}

var faults = slices.Concat(blows, []fault{
	{"kill all servers", func(s scene) { each(s.Servers, (*testcluster.Member).Kill) }},
	{"power off everything", func(s scene) { each(s.Members(), (*testcluster.Member).PowerOff) }},
	{"stop the leader", func(s scene) { s.leader.Stop() }},
	{"stop the client", func(s scene) { s.client.Stop() }},
	{"hand the lead to the follower", func(s scene) { lead(s.Cluster, s.follower) }},
	{"kill the leader and then its successor", func(s scene) {
		s.leader.Kill()
		s.Leader().Kill()
	}},
	{"wipe the leader, and let it rejoin", func(s scene) { s.wipe(s.leader) }},
	{"take snapshots without the follower", func(s scene) {
		s.follower.Kill()
		s.SnapshotAt(s.leader.LastEntry(), testcluster.Except(s.Servers, s.follower)...)
	}},
	{"isolate the client until it is lost", func(s scene) {
		s.load.Hold(s.client)
		s.Isolate(s.cut, s.client)
		s.AwaitNode(s.client, api.NodeLost)
	}},
	{"drain the client at once", func(s scene) {
		s.Await("the client is drained and undrained", func(ctx context.Context) error {
			_, err := s.API.DrainNode(ctx, s.client.Name, api.DrainOptions{Deadline: new(time.Duration(0))})
			if err == nil {
				_, err = s.API.UndrainNode(ctx, s.client.Name, api.WriteOptions{})
			}
			return err
		})
	}},
})

// wipe keeps to what Raft can bear: a disk is lost only while the others are sound.
func (s scene) wipe(m *testcluster.Member) {
	s.AwaitServers()
	m.Wipe()
	m.Start()
	s.AwaitServers()
}
