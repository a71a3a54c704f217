package cluster

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/ledger"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/cluster/workload"
	"github.com/weirflow/weir/e2e/harness"
)

func indexOf(c *testcluster.Cluster) uint64 {
	return harness.JSON[api.CheckResult](c.Run(0, "operator", "check", "-o", "json")).Index
}

// resume checks that a new workflow waits until scheduling is resumed, and that its task's token is above one from before.
func resume(t *testing.T, c *testcluster.Cluster, name string, before uint64) {
	t.Helper()
	c.AwaitHealthy()
	c.Run(0, "submit", c.File("new.yaml", workflow(name, "echo $WEIR_FENCING_TOKEN > $DIR/"+name)))
	// A task is placed in the plan that submits it, unless something stands in the way.
	c.Await("the allocations are listed", func(ctx context.Context) error {
		placed, _, err := c.API.WorkflowAllocations(ctx, name, api.ListOptions{})
		if len(placed) > 0 {
			t.Errorf("placed during the pause: %+v", placed)
		}
		return err
	})
	c.Run(0, "why", name).Prints("paused", "# lets tasks start again")
	c.Run(0, "operator", "scheduler", "resume")
	c.Run(0, "wait", name)
	if token, err := strconv.ParseUint(c.AwaitLines(name, 1)[0], 10, 64); err != nil || token <= before {
		t.Errorf("the fencing token %d follows %d (%v)", token, before, err)
	}
}

func highestToken(w *workload.Workload) (token uint64) {
	for _, run := range w.Runs() {
		token = max(token, run.Token)
	}
	return token
}

func TestBackupAndRestore(t *testing.T) {
	c, w := startWithWorkload(t, testcluster.Options{})
	held, _ := w.HoldOne(ledger.Granted)
	w.Stop()
	c.Run(0, "operator", "snapshot", "save", "backup")
	w.Audit()
	c.Gate("gate")

	for i, prepare := range []func(){
		func() {},
		func() {
			for _, m := range c.Servers {
				m.Wipe()
			}
			c.UndoFaults()
			// The clients keep away from a cluster that is not theirs until it has the backup.
			c.AwaitServers()
		},
	} {
		// This task is not in the backup, so it must be stopped.
		late := "late-" + strconv.Itoa(i)
		c.Run(0, "submit", c.File("late.yaml", workflow(late,
			"trap 'echo stopped >> $DIR/"+late+"; exit' TERM; echo $WEIR_FENCING_TOKEN >> $DIR/"+late+"; read -r _ < $DIR/gate")))
		token, err := strconv.ParseUint(c.AwaitLines(late, 1)[0], 10, 64)
		if err != nil {
			t.Fatal(err)
		}
		index := indexOf(c)
		prepare()
		c.Run(0, "operator", "snapshot", "restore", "backup").Prints("paused")
		if restored := indexOf(c); restored <= index {
			t.Errorf("the index went from %d to %d", index, restored)
		}
		c.Run(1, "get", late).Says("not found")
		c.AwaitLines(late, 2)
		resume(t, c, "new-"+strconv.Itoa(i), token)
		// The backup has the held task as running, and its node has since finished and forgotten it.
		assertError(t, w.AuditLedger(token), held, "was lost")
	}
}

var lastEntry = regexp.MustCompile(`up to entry \d+`)

func TestALostQuorumIsRecoveredFromOneServer(t *testing.T) {
	c, w := startWithWorkload(t, testcluster.Options{})
	survivor := c.Leader()
	lost := testcluster.Except(c.Servers, survivor)
	for _, m := range lost {
		m.Kill()
	}
	c.Run(1, "operator", "raft", "recover", survivor.DataDir, "--yes").Says("in use")
	survivor.Stop()

	// The server with the longest log has every acknowledged write, so the audit holds in full.
	longest := 0
	for _, m := range c.Servers {
		says := c.Run(0, "operator", "raft", "recover", m.DataDir).Says("nothing was changed").Stdout
		if entry, _ := strconv.Atoi(strings.TrimPrefix(lastEntry.FindString(says), "up to entry ")); entry > longest {
			survivor, longest = m, entry
		}
	}
	c.Run(0, "operator", "raft", "recover", survivor.DataDir, "--yes").Prints("recovered")
	survivor.Start()
	c.Leader()
	for _, m := range testcluster.Except(c.Servers, survivor) {
		m.Wipe()
		m.Start()
	}
	resume(t, c, "new", highestToken(w))
	w.AwaitProgress()
	assertErrorsOnly(t, w.Audit(), "came back with a backup")
}
