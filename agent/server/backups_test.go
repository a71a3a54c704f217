package server_test

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/fsm"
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

// addNoise makes a backup several parts long, both between agents and in the log.
func addNoise(c *servertest.Cluster) {
	for _, name := range []string{"a", "b", "c"} {
		noise := make([]byte, 700<<10)
		_, _ = rand.Read(noise)
		_, err := c.Write(c.T.Context(), msg.Write{Event: msg.ApplyEvent{Secrets: []*structs.Secret{{Namespace: "default", Name: name, Data: map[string]string{"k": string(noise)}}}}})
		if err != nil {
			c.T.Fatal(err)
		}
	}
}

func hasParts(c *servertest.Cluster) bool {
	return state.First(state.All[*structs.BackupPart](c.View().Reader)) != nil
}

// streamRestore uploads a backup in parts of 64 KiB, and calls before ahead of each.
func streamRestore(c *servertest.Cluster, backup []byte, before func(offset int)) error {
	return errorOf(c.T.Context(), c.Methods(), transport.OperatorStreamRestore, msg.StreamRestoreRequest{RequestID: "once", Stream: msg.Stream{
		Exchange: func(wanted msg.Part) (msg.Part, error) {
			before(int(wanted.Offset))
			rest := backup[wanted.Offset:]
			return msg.Part{Data: rest[:min(len(rest), 64<<10)]}, nil
		},
	}})
}

func TestBackupsStreamThroughAFollowerAndOutlastALeader(t *testing.T) {
	testenv.Slow(t)
	servers := startCluster(t)
	leader := leaderOf(t, servers)
	rest := without(servers, leader)
	follower := rest[0].Cluster
	addNoise(leader.Cluster)
	var backup []byte
	last := servertest.Call(follower, transport.OperatorStreamBackup, msg.BackupRequest{Stream: msg.Stream{Exchange: func(part msg.Part) (msg.Part, error) {
		backup = append(backup, part.Data...)
		apply(follower, "later", fmt.Sprint(part.Offset))
		return msg.Part{}, nil
	}}})
	if len(backup) == 0 {
		t.Fatal("the backup came in one piece")
	}
	backup = append(backup, last.Data...)

	err := streamRestore(follower, backup, func(offset int) {
		if offset > len(backup)/2 {
			must(t, leader.Shutdown())
		}
	})
	next := leaderOf(t, rest).Cluster
	if err == nil || next.View().ConfigMap("default", "later") == nil {
		t.Fatalf("an upload to a leader that has stopped gave %v, or changed the state", err)
	}
	follower = without(rest, leaderOf(t, rest))[0].Cluster
	must(t, streamRestore(follower, backup, func(int) {}))
	until(t, "the replicas are equal", func() bool { return digest(follower) == digest(next) })
	if view := follower.View(); view.ConfigMap("default", "later") != nil || !view.Has(&structs.Secret{Namespace: "default", Name: "c"}) {
		t.Error("the state is not that of the backup's first instant")
	}
}

func TestThePartsOfAnAbandonedRestoreAreDeleted(t *testing.T) {
	dir := t.TempDir()
	c := startIn(t, dir)
	backup := servertest.Call(c, transport.OperatorBackup, msg.QueryOptions{}).Data
	draft := state.NewDraft(c.View())
	for seq := range uint64(200) {
		draft.Put(&structs.BackupPart{Seq: seq + 1, Data: []byte("of a longer backup")})
	}
	entry, err := fsm.EncodePlan(draft.Plan(), nil)
	must(t, err)
	must(t, c.Raft().Apply(entry, 0).Error())
	if !hasParts(c) {
		t.Fatal("the parts were not stored")
	}
	must(t, c.Shutdown())

	c = startIn(t, dir)
	until(t, "the next leader has deleted the parts", func() bool { return !hasParts(c) })
	must(t, streamRestore(c, backup, func(int) {
		if spools, _ := filepath.Glob(filepath.Join(dir, "*restore*")); spools != nil {
			t.Errorf("a crash would leave %v", spools)
		}
	}))
}

func TestRestoreRebasesPausesAndOutlivesARestart(t *testing.T) {
	dir := t.TempDir()
	c := startIn(t, dir)
	beat := msg.HeartbeatRequest{Node: servertest.Node, Registered: c.Register().Registered}
	c.Submit(servertest.FanOut("name: w", 2))
	addNoise(c)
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
	if c.Get(servertest.Ref("later")) != nil || servertest.Call(c, transport.NodeHeartbeat, beat).Current || hasParts(c) {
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
