package server_test

import (
	"crypto/rand"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// expectRebased checks a state that has come back with "w" running two tasks, and then lets that finish.
func expectRebased(t *testing.T, c *servertest.Cluster, seenIndex structs.Index, seenAllocation structs.AllocationID) {
	t.Helper()
	for name, r := range reads {
		if got := fresh(c, r).index; got <= seenIndex {
			t.Errorf("the index of %s is %d, after %d", name, got, seenIndex)
		}
	}
	if started := c.Register().Started; len(started) != 0 {
		t.Errorf("the node is told that %v had started, which it never reported", started)
	}
	if live := c.Live(); len(live) != 2 || !live[0].Restored || !live[1].Restored {
		t.Errorf("the node may start some of %+v", live)
	}
	c.End(c.Live()...)
	if live := c.Live(); len(live) != 0 {
		t.Errorf("%d tasks were placed during the pause", len(live))
	}
	servertest.Call(c, transport.SchedulerPause, msg.PauseRequest{})
	if live := c.Live(); len(live) != 1 || live[0].ID <= seenAllocation {
		t.Fatalf("after allocation %d come %+v", seenAllocation, live)
	}
	header, _ := c.Finish("w", c.End)
	if breaches := servertest.Call(c, transport.OperatorCheck, msg.QueryOptions{}).Breaches; header.Phase != structs.PhaseSucceeded || len(breaches) > 0 {
		t.Errorf("the workflow is %s, and the breaches are %v", header.Phase, breaches)
	}
}

func TestRestoreRebasesPausesAndOutlivesARestart(t *testing.T) {
	dir := t.TempDir()
	c := startIn(t, dir)
	beat := msg.HeartbeatRequest{Node: servertest.Node, Registered: c.Register().Registered}
	c.Submit(servertest.FanOut("name: w", 2))
	// These make the backup several parts long.
	for _, name := range []string{"a", "b"} {
		noise := make([]byte, 700<<10)
		_, _ = rand.Read(noise)
		_, err := c.Write(t.Context(), msg.Write{Event: msg.ApplyEvent{Secrets: []*structs.Secret{{Namespace: "default", Name: name, Data: map[string]string{"k": string(noise)}}}}})
		must(t, err)
	}
	backup := servertest.Call(c, transport.OperatorBackup, msg.QueryOptions{}).Data
	c.Finish("w", c.End)
	c.Submit(servertest.FanOut("name: later", 5))
	seen, before := *c.View().Cluster(), digest(c)

	for _, bad := range [][]byte{nil, []byte("text"), backup[:len(backup)/2], backup[:len(backup)-1], slices.Concat(backup[:99], []byte{^backup[99]}, backup[100:])} {
		expectError(t, errorOf(t.Context(), c.Methods(), transport.OperatorRestore, msg.RestoreRequest{Data: bad}), "nothing was changed")
	}
	if digest(c) != before {
		t.Fatal("a bad backup has changed the state")
	}

	request := msg.RestoreRequest{RequestID: "once", Data: backup}
	first := servertest.Call(c, transport.OperatorRestore, request)
	apply(c, "after", "")
	if again := servertest.Call(c, transport.OperatorRestore, request); *again != *first || c.View().ConfigMap("default", "after") == nil {
		t.Errorf("a repeat gave %v after %v, or restored again", again, first)
	}
	if c.Get(servertest.Ref("later")) != nil || servertest.Call(c, transport.NodeHeartbeat, beat).Current || state.First(state.All[*structs.BackupPart](c.View().Reader)) != nil {
		t.Error("the later workflow, the node's registration or a part of the backup is left")
	}
	restored := digest(c)
	must(t, c.Shutdown())
	c = startIn(t, dir)
	if digest(c) != restored {
		t.Error("a replay of the log gave another state")
	}
	expectRebased(t, c, seen.Index, seen.LastAllocation)
}

func TestRestoreWakesParkedQueries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := servertest.New(t)
		backup := servertest.Call(c, transport.OperatorBackup, msg.QueryOptions{}).Data
		c.Submit(servertest.FanOut("name: target", 1))
		parked := parkAtPresent(c, reads["workflow"])
		restored := servertest.Call(c, transport.OperatorRestore, msg.RestoreRequest{Data: backup})
		if got := <-parked; got.err != nil || got.index != restored.Index || got.reply.(*msg.WorkflowReply).Workflow != nil {
			t.Errorf("got %+v, and the restore is at %d", got, restored.Index)
		}
	})
}

func TestRecoverFromLostQuorum(t *testing.T) {
	testenv.Slow(t)
	servers := startCluster(t)
	leader := leaderOf(t, servers)
	leader.Register()
	leader.Submit(servertest.FanOut("name: w", 2))
	compact(leader.Cluster)
	apply(leader.Cluster, "in-the-log", "")
	seen := *leader.View().Cluster()
	for _, s := range servers {
		must(t, s.Shutdown())
	}
	for _, dryRun := range []bool{true, false} {
		if found, err := server.Recover(leader.config.DataDir, "", dryRun); err != nil || found.Workflows != 1 || found.LastEntry != leader.Raft().LastIndex() {
			t.Fatalf("got %+v, %v", found, err)
		}
	}

	survivor := launch(t, leader.config)
	must(t, survivor.AwaitLeader(t.Context()))
	if survivor.View().ConfigMap("default", "in-the-log") == nil {
		t.Error("what came after the snapshot is lost")
	}
	// A server that comes back with its old data is kept out, and a wiped one is let in.
	stale := servers[slices.IndexFunc(servers, func(s *member) bool { return s != leader })]
	stale.config.Gossip.Join = []string{survivor.GossipAddr()}
	launch(t, stale.config)
	wiped := launch(t, memberConfig(t, "wiped", 3, survivor))
	until(t, "the wiped server votes", func() bool {
		return survivor.sees("wiped").Voter && survivor.sees(stale.config.ID).Status == msg.MemberForeign
	})
	if survivor.sees(stale.config.ID).InRaft {
		t.Error("a server of the old cluster was added")
	}
	expectRebased(t, wiped.Cluster, seen.Index, seen.LastAllocation)
}
