package cluster

import (
	"slices"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/ledger"
	"github.com/weirflow/weir/e2e/cluster/network"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/cluster/workload"
)

func TestTasksOutliveTheirClientAndItsLinks(t *testing.T) {
	c, w := startWithWorkload(t, testcluster.Options{})
	for _, inject := range []func(*testcluster.Member){(*testcluster.Member).Kill, isolating(c, network.Drop)} {
		held, client := w.HoldOne(ledger.Granted)
		inject(client)
		w.Release(client)
		w.AwaitRun("the task ends meanwhile", func(r *ledger.Run) bool { return r.Token == held.Token && r.Ended })
		c.UndoFaults()
		w.AwaitProgress()
	}

	// A client that cannot reach the leader works through a follower.
	c.Partition(network.Drop, c.Leader(), c.Clients...)
	w.AwaitProgress()
	assertErrorsOnly(t, w.Audit())
}

// loseAndRegain partitions a client until one of its tasks has run again elsewhere, and checks
// that it settles when it returns. It returns that task's first run.
func loseAndRegain(t *testing.T, c *testcluster.Cluster, w *workload.Workload) *ledger.Run {
	t.Helper()
	held, client := w.HoldOne(ledger.Granted)
	c.Isolate(network.Drop, client)
	c.AwaitNode(client, api.NodeLost)
	rerun := awaitRerun(w, held)

	c.UndoFaults()
	awaitSignal(w, held)
	c.AwaitNode(client, api.NodeSettling)
	w.AwaitProgress()
	since := func(r *ledger.Run) bool { return r.Node == client.Name && r.Token >= rerun.Token }
	if slices.ContainsFunc(w.Runs(), since) {
		t.Errorf("%s took work while it was lost or settling", client)
	}
	w.Release(client)
	w.AwaitRun("it takes work again", since)
	return held
}

func TestALostClientReturnsAndSettles(t *testing.T) {
	c, w := startWithWorkload(t, testcluster.Options{ShortTimeouts: true})
	held := loseAndRegain(t, c, w)
	assertError(t, w.Audit(), held, "was lost")
}

// The held task ignores SIGTERM, so it uses up its whole grace period. The audit finds any overlap.
func TestCopiesOfALeasedTaskNeverOverlap(t *testing.T) {
	c, w := startWithWorkload(t, testcluster.Options{ShortTimeouts: true})
	held, client := w.HoldOne(ledger.Leased)
	w.Stop()
	c.Isolate(network.Drop, client)
	// From here on the supervisor is on its own.
	client.Freeze()
	awaitSignal(w, held)
	rerun := awaitRerun(w, held)
	w.AwaitRun("the copy ends", func(r *ledger.Run) bool { return r.Token == rerun.Token && r.Ended })
	assertError(t, w.Audit(), held, "its node "+client.Name)
}

func TestDrainAndPurge(t *testing.T) {
	c, w := startWithWorkload(t, testcluster.Options{})
	drained, client := w.HoldOne(ledger.Granted)
	drain := c.Start("node", "drain", client.Name, "--deadline", "0s", "--wait")
	awaitSignal(w, drained)
	w.Release(client)
	drain.Wait(0).Prints("is drained")
	ran := len(w.Runs())
	client.Stop()
	client.Start()
	c.AwaitNode(client, api.NodeReady)
	w.AwaitProgress()
	if slices.ContainsFunc(w.Runs()[ran:], func(r *ledger.Run) bool { return r.Node == client.Name }) {
		t.Errorf("%s took work while it was drained", client)
	}
	c.Run(0, "node", "drain", client.Name, "--undo")

	purged, client := w.HoldOne(ledger.Leased)
	c.Run(1, "node", "purge", client.Name).Says("stop its agent first")
	client.Stop()
	client.PowerOff()
	c.AwaitNode(client, api.NodeLeft, api.NodeDisconnected)
	c.Run(0, "node", "purge", client.Name)
	awaitRerun(w, purged)
	c.Run(0, "node", "status").Lacks(client.Name)

	summary := w.Audit()
	assertError(t, summary, drained, "was drained")
	assertError(t, summary, purged, "was purged")
}
