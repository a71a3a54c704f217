package cluster

import (
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/ledger"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/harness"
)

func having(features ...testcluster.Feature) testcluster.Options {
	return testcluster.Options{Features: features}
}

func TestWorkGoesOnOverBadLinks(t *testing.T) {
	c, w := startWithWorkload(t, having(links))
	survivesLeaderFault(c, w, func(m *testcluster.Member) { deafen(c, m) })
	degradeAll(c, brittleLink)
	c.Degrade(narrowLink, c.Servers[0], c.Members()...)
	c.Degrade(lossyLink, c.Clients[0], c.Servers...)
	w.AwaitProgress()
	assertErrorsOnly(t, w.Audit())
}

func TestNothingThatWasPromisedIsLostWithThePower(t *testing.T) {
	c, w := startWithWorkload(t, having(links, disks))
	loseAStart(c, w, c.Clients[0])
	c.UndoFaults()
	c.SnapshotAt(c.Leader().LastEntry(), c.Servers...)
	c.Write("last", "acknowledged")
	c.PowerOff(c.Members()...)
	assertErrorsOnly(t, w.Audit(), "supervisor died")
	c.Run(0, "configmap", "get", "last", "-o", "json").Prints("acknowledged")
}

func TestALossOfPowerBringsNoDeletedFilesBack(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, having(disks))
	node := c.Clients[0]
	c.Run(0, "submit", c.File("deleted.yaml", pinned("deleted", node, "echo text")), "--wait")
	// The inventory syncs when it lists the log, and on ext4 that would also commit the removal.
	harness.Until(t, "the log is in the inventory", func() bool {
		use, err := c.API.NodeDisk(t.Context(), node.Name)
		return err == nil && use.Logs.Bytes > 0
	})
	c.SyncDisks()
	c.Run(0, "delete", "deleted")
	harness.Until(t, "the log is removed", func() bool { return len(node.Allocations()) == 0 })
	// By the end of another task, the node has had time to confirm the clean-up.
	c.Run(0, "submit", c.File("later.yaml", pinned("later", c.Clients[1], "true")), "--wait")
	node.PowerOff()
	c.UndoFaults()
	c.AwaitHealthy()
	harness.Until(t, "the log stays removed", func() bool { return len(node.Allocations()) == 0 })
}

func TestWorkGoesOnAroundFullDisks(t *testing.T) {
	c, w := startWithWorkload(t, having(disks))
	leader := c.Leader()
	leader.FillDisk()
	c.Clients[0].FillDisk()
	// This is more than the room that the leader's log has reserved.
	c.Write("large", strings.Repeat("x", 512<<10))
	c.Leader(leader)
	w.AwaitProgress()

	c.UndoFaults()
	ran := highestToken(w)
	w.AwaitRun("the client takes work again", func(r *ledger.Run) bool { return r.Node == c.Clients[0].Name && r.Token > ran })
	assertErrorsOnly(t, w.Audit(), fullDiskErrors...)
}

func TestTimersAndLeasesBearClocksThatJump(t *testing.T) {
	c, w := startWithWorkload(t, having(clocks))
	const skew = 50 * time.Minute
	held, client := w.HoldOne(ledger.Leased)
	for _, ahead := range []time.Duration{skew, -skew} {
		client.SetClock(-ahead)
		for _, m := range c.Servers {
			m.SetClock(ahead)
		}
		name := strings.TrimSpace(c.Run(0, "submit", "-o", "name", c.File("timer.yaml",
			`{metadata: {generateName: timer-}, spec: {entrypoint: main, templates: [{name: main, suspend: {duration: "1"}}]}}`)).Stdout)
		c.Run(0, "wait", name)
		ended := harness.JSON[api.Workflow](c.Run(0, "get", name, "-o", "json")).Status.FinishedAt
		if off := time.Until(ended) - ahead; off.Abs() > skew/2 {
			t.Errorf("with the clock ahead by %s, a timer has ended at %s", ahead, ended)
		}
	}
	w.Release(client)
	w.AwaitProgress()
	summary := w.Audit()
	assertErrorsOnly(t, summary)
	if rerun := w.AwaitRun("the held task is found", func(r *ledger.Run) bool { return r.Task == held.Task }); rerun.Token != held.Token || rerun.Signaled {
		t.Errorf("the jumps have ended the lease of %s: %+v", held, summary.Errors)
	}
}

func TestWorkGoesOnAroundAFrozenOrKilledSupervisor(t *testing.T) {
	c, w := startWithWorkload(t, having(links))
	held, client := w.HoldOne(ledger.Granted)
	client.KillSupervisors()
	w.Release(client)
	rerun := awaitRerun(w, held)
	w.AwaitRun("the node takes work again", func(r *ledger.Run) bool { return r.Node == client.Name && r.Token >= rerun.Token })

	freezeSupervisor(c, client)
	c.Run(0, "submit", c.File("new.yaml", workflow("new", "true")), "--wait")
	summary := w.Audit()
	assertError(t, summary, held, "supervisor died")
	assertErrorsOnly(t, summary, "supervisor died")
}

func TestAgentsStayWithinTheirMemory(t *testing.T) {
	c, w := startWithWorkload(t, having(caps))
	heavy := w.StartHeavy()
	heavy.Share()
	heavy.Memoize()
	if whole := heavy.Read()(); whole != len(c.Members()) {
		t.Errorf("only %d large replies were whole", whole)
	}
	heavy.Squeeze(c.Clients[0])
	heavy.Relieve()
	assertErrorsOnly(t, w.Audit())
	assertErrorsOnly(t, heavy.Audit())
}
