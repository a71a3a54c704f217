package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/ledger"
	"github.com/weirflow/weir/e2e/cluster/network"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/cluster/workload"
	"github.com/weirflow/weir/e2e/harness"
)

// targets are the agents that a fault may hit. They are all drawn before each fault, so the seed's sequence does not depend on who leads.
type targets struct {
	*testcluster.Cluster
	load *workload.Workload
	// heavy is nil in a round of mixed versions.
	heavy                    *workload.Heavy
	leader, follower, client *testcluster.Member
	mode                     network.Mode
	// skew is what a fault sets a clock to.
	skew time.Duration
}

// skews stay within the hour that certificates allow for. A clock keeps its skew until the next fault to it, or the audit.
var skews = []time.Duration{-50 * time.Minute, -90 * time.Second, -3 * time.Second, 3 * time.Second, 90 * time.Second, 50 * time.Minute}

// redraw returns new targets in the same cluster.
func (s targets) redraw(random *rand.Rand) targets {
	s.leader = s.Leader()
	s.follower, s.client = pick(random, testcluster.Except(s.Servers, s.leader)), pick(random, s.Clients)
	s.mode, s.skew = pick(random, []network.Mode{network.Drop, network.Drop, network.Reset}), pick(random, skews)
	return s
}

func (s targets) String() string {
	return fmt.Sprintf("leader %s, follower %s, client %s, partitions %s, skew %s", s.leader, s.follower, s.client, s.mode, s.skew)
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// fault is a failure that the cluster must survive.
type fault struct {
	name   string
	traits trait
	// needs is empty if the fault works on any system.
	needs testcluster.Feature
	do    func(targets)
}

type trait int

const (
	// An instant fault takes effect at once and needs no working cluster, so it can come on top of any other.
	instant trait = 1 << iota
	// A basic fault is one that the first release was built to survive, so it is also injected among mixed versions.
	basic
)

const links, disks, clocks, caps = testcluster.Links, testcluster.Disks, testcluster.Clocks, testcluster.MemoryCaps

// These links are bad enough to delay heartbeats and to break calls, and good enough that a quorum may hold.
var (
	slowLink    = network.Quality{Delay: 150 * time.Millisecond}
	narrowLink  = network.Quality{Delay: 5 * time.Millisecond, BitsPerSecond: 2e6}
	lossyLink   = network.Quality{Delay: 10 * time.Millisecond, Loss: 0.3}
	brittleLink = network.Quality{Loss: 0.05, Breakage: 0.03}
)

func each(members []*testcluster.Member, inject func(*testcluster.Member)) {
	for _, m := range members {
		inject(m)
	}
}

var faults = []fault{
	// Processes.
	{"kill the leader", instant | basic, "", func(s targets) { s.leader.Kill() }},
	{"freeze the leader", instant | basic, "", func(s targets) { s.leader.Freeze() }},
	{"kill the follower", instant | basic, "", func(s targets) { s.follower.Kill() }},
	{"freeze the follower", instant | basic, "", func(s targets) { s.follower.Freeze() }},
	{"kill the client", instant | basic, "", func(s targets) { s.client.Kill() }},
	{"freeze the client", instant | basic, "", func(s targets) { s.client.Freeze() }},
	{"kill all servers", basic, "", func(s targets) { each(s.Servers, (*testcluster.Member).Kill) }},
	{"stop the leader", basic, "", func(s targets) { s.leader.Stop() }},
	{"stop the client", basic, "", func(s targets) { s.client.Stop() }},
	{"kill the leader and then its successor", basic, "", func(s targets) {
		s.leader.Kill()
		s.Leader().Kill()
	}},

	// Links.
	{"isolate the leader", instant | basic, links, func(s targets) { s.Isolate(s.mode, s.leader) }},
	{"isolate the follower", instant | basic, links, func(s targets) { s.Isolate(s.mode, s.follower) }},
	{"isolate the client", instant | basic, links, func(s targets) { s.Isolate(s.mode, s.client) }},
	{"cut the leader off from the servers", instant | basic, links, func(s targets) { s.Partition(s.mode, s.leader, s.Servers...) }},
	{"cut the leader off from the clients", instant | basic, links, func(s targets) { s.Partition(s.mode, s.leader, s.Clients...) }},
	{"cut the leader off from the follower", instant | basic, links, func(s targets) { s.Partition(s.mode, s.leader, s.follower) }},
	{"isolate the client until it is lost", basic, links, func(s targets) {
		s.load.Hold(s.client)
		s.Isolate(s.mode, s.client)
		s.AwaitNode(s.client, api.NodeLost)
	}},
	{"mute the leader", instant | basic, links, func(s targets) { s.Mute(s.leader, s.Members()...) }},
	{"mute the client", instant | basic, links, func(s targets) { s.Mute(s.client, s.Servers...) }},
	{"deafen the leader", instant | basic, links, func(s targets) { deafen(s.Cluster, s.leader) }},
	{"deafen the follower", instant | basic, links, func(s targets) { deafen(s.Cluster, s.follower) }},
	{"delay the leader's links", instant | basic, links, func(s targets) { s.Degrade(slowLink, s.leader, s.Members()...) }},
	{"throttle the follower's links", instant | basic, links, func(s targets) { s.Degrade(narrowLink, s.follower, s.Members()...) }},
	{"lose packets on all links", instant | basic, links, func(s targets) { degradeAll(s.Cluster, lossyLink) }},
	{"reset connections on all links", instant | basic, links, func(s targets) { degradeAll(s.Cluster, brittleLink) }},

	// Power. Without disks, nothing that was written is lost.
	{"power off the leader", instant | basic, "", func(s targets) { s.leader.PowerOff() }},
	{"power off the client", instant | basic, "", func(s targets) { s.client.PowerOff() }},
	{"power off all servers", basic, "", func(s targets) { s.PowerOff(s.Servers...) }},
	{"power off everything", basic, "", func(s targets) { s.PowerOff(s.Members()...) }},
	{"power off the client before a start is reported", basic, links, func(s targets) { loseAStart(s.Cluster, s.load, s.client) }},
	{"power off all servers just after a snapshot", 0, "", func(s targets) {
		s.SnapshotAt(s.leader.LastEntry(), s.leader)
		s.PowerOff(s.Servers...)
	}},

	// Disks.
	{"fill the leader's disk", instant, disks, func(s targets) { s.leader.FillDisk() }},
	{"fill the client's disk", instant, disks, func(s targets) { s.client.FillDisk() }},
	{"fill all servers' disks", 0, disks, func(s targets) { each(s.Servers, (*testcluster.Member).FillDisk) }},

	// Clocks.
	{"step the leader's clock", instant, clocks, func(s targets) { s.leader.SetClock(s.skew) }},
	{"step the client's clock", instant, clocks, func(s targets) { s.client.SetClock(s.skew) }},
	{"hand the lead to a follower with a wrong clock", 0, clocks, func(s targets) {
		s.follower.SetClock(s.skew)
		transferLeadership(s.Cluster, s.follower)
	}},

	// Sick nodes.
	{"freeze the supervisor", instant | basic, "", func(s targets) { s.client.FreezeSupervisors() }},
	{"freeze the supervisor until its node is unhealthy", 0, "", func(s targets) { freezeSupervisor(s.Cluster, s.client) }},
	{"kill the supervisor", instant | basic, "", func(s targets) { s.client.KillSupervisors() }},
	{"exhaust the client's memory", 0, caps, func(s targets) { s.heavy.Squeeze(s.client) }},

	// Heavy use, which is a fault only where servers have a cap on their memory.
	{"read a large workflow through every agent", instant, caps, func(s targets) { s.heavy.Read() }},
	{"share a large value among scripts", 0, caps, func(s targets) { s.heavy.Share() }},
	{"memoize large outputs", 0, caps, func(s targets) { s.heavy.Memoize() }},

	// Membership, snapshots and drains.
	{"hand the lead to the follower", 0, "", func(s targets) { transferLeadership(s.Cluster, s.follower) }},
	{"wipe the leader, and let it rejoin", 0, "", func(s targets) { s.wipe(s.leader) }},
	{"take snapshots without the follower", 0, "", func(s targets) {
		s.follower.Kill()
		s.SnapshotAt(s.leader.LastEntry(), testcluster.Except(s.Servers, s.follower)...)
	}},
	{"leave the follower behind the log's start", 0, "", func(s targets) {
		s.follower.Kill()
		s.CompactPast(s.leader.LastEntry(), testcluster.Except(s.Servers, s.follower)...)
	}},
	{"drain the client at once", 0, "", func(s targets) {
		s.Await("the client is drained and undrained", func(ctx context.Context) error {
			_, err := s.API.DrainNode(ctx, s.client.Name, api.DrainOptions{Deadline: new(time.Duration(0))})
			if err == nil {
				_, err = s.API.UndrainNode(ctx, s.client.Name, api.WriteOptions{})
			}
			return err
		})
	}},
	{"move the client's logs, and meanwhile kill the leader", 0, "", func(s targets) {
		s.AwaitHealthy()
		s.Run(0, "node", "drain", s.client.Name, "--deadline", "0")
		s.leader.Kill()
		awaitNodeThat(s.Cluster, s.client, "has moved its files", func(n api.Node) bool { return n.Move != nil && n.Move.Status == api.MoveDone })
		s.Run(0, "node", "drain", s.client.Name, "--undo")
	}},
}

// upgrade has the steps from the first release, in order. Each is a fault too. One client stays old throughout.
var upgrade = []fault{
	{name: "upgrade the follower", do: func(s targets) { s.restart(s.follower, s.follower.Upgrade) }},
	{name: "roll the upgraded server back", do: func(s targets) {
		upgraded := s.Servers[slices.IndexFunc(s.Servers, func(m *testcluster.Member) bool { return !m.IsOld() })]
		s.restart(upgraded, upgraded.RollBack)
	}},
	{name: "upgrade the client", do: func(s targets) { s.restart(s.client, s.client.Upgrade) }},
	{name: "upgrade the leader", do: func(s targets) { s.restart(s.leader, s.leader.Upgrade) }},
	{name: "upgrade a second server, and then the last", do: func(s targets) {
		old := slices.DeleteFunc(slices.Clone(s.Servers), func(m *testcluster.Member) bool { return !m.IsOld() })
		s.restart(old[0], old[0].Upgrade)
		old[1].Outdate()
	}},
}

// restart follows the manual: an agent is stopped for another binary only while the servers are healthy.
func (s targets) restart(m *testcluster.Member, start func()) {
	s.AwaitServers()
	m.Stop()
	start()
}

// freezeSupervisor returns once the servers know that the client's supervisor does not answer.
func freezeSupervisor(c *testcluster.Cluster, client *testcluster.Member) {
	c.AwaitNode(client, api.NodeReady)
	client.FreezeSupervisors()
	awaitNodeThat(c, client, "reports its supervisor, or cannot register", func(n api.Node) bool {
		return n.Status != api.NodeReady || slices.ContainsFunc(n.Problems, func(p api.NodeProblem) bool { return p.Part == "supervisor" })
	})
}

// deafen drops what the others send to an agent, while they still hear it.
func deafen(c *testcluster.Cluster, deaf *testcluster.Member) {
	each(c.Members(), func(m *testcluster.Member) { c.Mute(m, deaf) })
}

func degradeAll(c *testcluster.Cluster, quality network.Quality) {
	each(c.Servers, func(m *testcluster.Member) { c.Degrade(quality, m, c.Members()...) })
}

// loseAStart powers a client off while the report of a task's start is on its way, so that only the node's journal knows of the start.
// On a busy machine the report may win the race, and then it tries again.
func loseAStart(c *testcluster.Cluster, w *workload.Workload, client *testcluster.Member) {
	c.Await("the power goes off before a start is reported", func(context.Context) error {
		c.UndoFaults()
		c.Degrade(network.Quality{Delay: 300 * time.Millisecond}, client, c.Servers...)
		lines := 0
		for _, run := range w.Runs() {
			lines = max(lines, run.Last)
		}
		run := w.AwaitRun("a task starts on "+client.Name, func(r *ledger.Run) bool { return r.Node == client.Name && r.First > lines })
		c.Isolate(network.Reset, client)
		client.PowerOff()
		if !isPending(c, run) {
			return fmt.Errorf("the servers no longer wait for the start of %s", run)
		}
		return nil
	})
}

// isPending reports whether the servers have placed a run, and have heard nothing of its start.
func isPending(c *testcluster.Cluster, run *ledger.Run) (pending bool) {
	token := fmt.Sprint(run.Token)
	// A report that the leader has already got is applied before this write.
	c.Write("pulse", token)
	c.Await("the steps are listed", func(ctx context.Context) error {
		steps, err := harness.ListSteps(ctx, c.API, run.Workflow)
		pending = slices.ContainsFunc(steps, func(s api.Step) bool { return s.Allocation == token && s.Phase == api.Pending })
		if api.CodeOf(err) == api.CodeNotFound {
			return nil // The workflow has finished, and is in the archive.
		}
		return err
	})
	return pending
}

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
}
