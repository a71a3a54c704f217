package metrics_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/agent/metrics"
	"github.com/weirflow/weir/agent/metrics/metricstest"
	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

type samples = metricstest.Samples

// inBubble runs a test on a server with no node. Its clock moves only when the test sleeps, so waits are exact.
func inBubble(t *testing.T, test func(t *testing.T, c *servertest.Cluster, scrape func() samples)) {
	synctest.Test(t, func(t *testing.T) {
		c := servertest.Start(t, servertest.Config(t))
		registry := metrics.New(metrics.Config{Server: c.Metrics()})
		test(t, c, func() samples {
			synctest.Wait()
			return metricstest.Scrape(t, registry)
		})
	})
}

func setLimit(c *servertest.Cluster, name string, limit int) {
	servertest.Call(c, transport.LockSet, msg.LimitRequest{ObjectRequest: servertest.Object("default/Database/" + name), Limit: limit})
}

func TestWorkflowsStepsAndNodesAreCounted(t *testing.T) {
	inBubble(t, func(t *testing.T, c *servertest.Cluster, scrape func() samples) {
		c.Submit(servertest.FanOut("name: w", 3))
		scrape().Expect(t, samples{
			`weir_workflows{namespace="default",phase="Running"}`: 1, `weir_workflows{namespace="default",phase="Failed"}`: 0,
			`weir_steps{phase="Pending"}`: 3, `weir_steps_waiting{reason="node"}`: 3, `weir_nodes{status="ready"}`: 0,
			"weir_placement_wait_seconds_count": 0, "weir_allocations": 0,
		})

		time.Sleep(7 * time.Second)
		c.Register()
		scrape().Expect(t, samples{
			`weir_steps_waiting{reason="node"}`: 0, `weir_nodes{status="ready"}`: 1, "weir_allocations": 3,
			"weir_placement_wait_seconds_count": 3, "weir_placement_wait_seconds_sum": 21,
		})

		live := c.Live()
		c.End(live[0], live[1])
		c.Fail(live[2])
		// The loop, its group and the entrypoint fail with the task.
		scrape().Expect(t, samples{
			`weir_workflows{namespace="default",phase="Running"}`: 0, `weir_workflows{namespace="default",phase="Failed"}`: 1,
			`weir_steps{phase="Pending"}`: 0, `weir_steps{phase="Running"}`: 0, `weir_steps{phase="Succeeded"}`: 2, `weir_steps{phase="Failed"}`: 4,
		})

		c.Collect()
		servertest.Call(c, transport.NodeLeave, msg.LeaveRequest{Node: servertest.Node})
		got := scrape()
		got.Expect(t, samples{
			"weir_archived_workflows": 1, `weir_archive_evictions_total{cause="archive-mib"}`: 0,
			`weir_nodes{status="ready"}`: 0, `weir_nodes{status="left"}`: 1,
		})
		if n := got.Count("weir_workflows{"); n != 0 {
			t.Errorf("%d series still count the archived workflow", n)
		}
	})
}

func TestLocksShowTheirQueuesAndWaits(t *testing.T) {
	const pool = `{lock="default/Database/pool"}`
	inBubble(t, func(t *testing.T, c *servertest.Cluster, scrape func() samples) {
		c.Register()
		setLimit(c, "pool", 1)
		c.Submit(servertest.Locking("name: old", 3))
		time.Sleep(10 * time.Second)
		// The head of the queue is then not its oldest.
		c.Submit(strings.Replace(servertest.Locking("name: urgent", 1), "spec:", "spec:\n  priority: 5", 1))
		time.Sleep(2 * time.Second)
		scrape().Expect(t, samples{
			"weir_lock_limit" + pool: 1, "weir_lock_held" + pool: 1, "weir_lock_waiting" + pool: 3, "weir_lock_oldest_wait_seconds" + pool: 12,
			`weir_steps_waiting{reason="lock"}`: 3, "weir_lock_wait_seconds_count": 0,
		})

		setLimit(c, "pool", 10)
		scrape().Expect(t, samples{
			"weir_lock_limit" + pool: 10, "weir_lock_held" + pool: 4, "weir_lock_waiting" + pool: 0, "weir_lock_oldest_wait_seconds" + pool: 0,
			`weir_steps_waiting{reason="lock"}`: 0, "weir_lock_wait_seconds_count": 3, "weir_lock_wait_seconds_sum": 12 + 12 + 2,
		})
	})
}

func TestAWriteIsOnePassAndOnePlan(t *testing.T) {
	inBubble(t, func(t *testing.T, c *servertest.Cluster, scrape func() samples) {
		before := scrape()
		servertest.Call(c, transport.SchedulerPause, msg.PauseRequest{Paused: true})
		want := samples{
			"weir_scheduler_paused": 1, "weir_inbox_writes": 0, "weir_raft_leader": 1, "weir_raft_has_leader": 1,
			"weir_raft_voters": 1, "weir_raft_healthy_voters": 1, "weir_raft_leader_changes_total": 1,
		}
		for _, series := range []string{
			"weir_write_seconds_count", "weir_scheduler_pass_seconds_count", "weir_raft_commit_seconds_count",
			"weir_plan_rows_count", "weir_plan_rows_sum", "weir_plan_bytes_count",
			"weir_raft_last_index", "weir_raft_commit_index", "weir_raft_applied_index",
		} {
			want[series] = before[series] + 1
		}
		scrape().Expect(t, want)
	})
}

func TestSnapshotsAreCounted(t *testing.T) {
	inBubble(t, func(t *testing.T, c *servertest.Cluster, scrape func() samples) {
		const value = 900 << 10
		// The fifth takes the log past the size at which a snapshot is due.
		for i := range 5 {
			scrape().Expect(t, samples{"weir_raft_snapshot_seconds_count": 0})
			file := servertest.File(servertest.ConfigMap(fmt.Sprint("c", i), strings.Repeat("x", value)))
			servertest.Call(c, transport.ObjectApply, msg.ApplyRequest{FileRequest: file})
		}
		got := scrape()
		got.Expect(t, samples{"weir_raft_snapshot_seconds_count": 1})
		if bytes := got["weir_plan_bytes_sum"]; bytes < 5*value || bytes > 6*value {
			t.Errorf("five values of %d bytes made plans of %v", value, bytes)
		}
	})
}

func TestParkedQueriesAreCountedUntilTheyEnd(t *testing.T) {
	inBubble(t, func(t *testing.T, c *servertest.Cluster, scrape func() samples) {
		ctx, hangUp := context.WithCancel(t.Context())
		defer hangUp()
		for _, wait := range []time.Duration{time.Second, time.Minute} {
			request := &msg.WorkflowRequest{WorkflowRef: servertest.Ref("w"), QueryOptions: msg.QueryOptions{Index: 1000, Wait: wait}}
			go transport.WorkflowGet.Call(ctx, c.Methods(), request) //nolint:errcheck // only its wait matters
		}
		scrape().Expect(t, samples{"weir_parked_queries": 2})
		c.Submit(servertest.FanOut("name: w", 1)) // This wakes both, and they park again.
		scrape().Expect(t, samples{"weir_parked_queries": 2})
		time.Sleep(time.Second)
		scrape().Expect(t, samples{"weir_parked_queries": 1})
		hangUp()
		scrape().Expect(t, samples{"weir_parked_queries": 0})
	})
}

func TestNamesThatUsersChooseAreBounded(t *testing.T) {
	inBubble(t, func(t *testing.T, c *servertest.Cluster, scrape func() samples) {
		for i := range 103 {
			c.Submit(servertest.FanOut(fmt.Sprintf("name: w, namespace: n%d", i), 1))
			setLimit(c, fmt.Sprint("idle", i), 1)
		}
		c.Submit(servertest.FanOut("name: second, namespace: n99", 1))
		setLimit(c, "pool", 1)
		c.Submit(servertest.Locking("name: w", 2))
		got := scrape()
		got.Expect(t, samples{
			`weir_workflows{namespace="n99",phase="Running"}`: 2, `weir_workflows{namespace="_other",phase="Running"}`: 4,
			`weir_lock_waiting{lock="default/Database/pool"}`: 1,
		})
		if workflows, locks := got.Count("weir_workflows{"), got.Count("weir_lock_limit{"); workflows != 101*5 || locks != 100 {
			t.Errorf("%d series of workflows and %d of locks", workflows, locks)
		}
	})
}

func TestOddLocksDoNotSpoilAScrape(t *testing.T) {
	inBubble(t, func(t *testing.T, c *servertest.Cluster, scrape func() samples) {
		setLimit(c, "\xff", 2)
		c.Submit(servertest.FanOut("name: w", 1) + "      synchronization: {mutexes: [{name: unwanted}]}\n")
		got := scrape()
		got.Expect(t, samples{`weir_lock_limit{lock="\"default/Database/\\xff\""}`: 2})
		if n := got.Count("weir_lock_limit{"); n != 1 {
			t.Errorf("%d locks are shown, but nobody waits for the mutex", n)
		}
	})
}
