package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/ledger"
	"github.com/weirflow/weir/e2e/cluster/network"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/cluster/workload"
	"github.com/weirflow/weir/e2e/harness"
)

// survivesLeaderFault injects a fault into the leader, checks that the work goes on without it, and then brings it back.
func survivesLeaderFault(c *testcluster.Cluster, w *workload.Workload, inject func(*testcluster.Member)) {
	leader := c.Leader()
	inject(leader)
	c.Leader(leader)
	w.AwaitProgress()
	c.UndoFaults()
	c.AwaitHealthy()
}

func isolating(c *testcluster.Cluster, how network.Mode) func(*testcluster.Member) {
	return func(m *testcluster.Member) { c.Isolate(how, m) }
}

func TestTheLeaderIsKilledAndFrozen(t *testing.T) {
	c, w := startWithWorkload(t, testcluster.Options{})
	survivesLeaderFault(c, w, (*testcluster.Member).Kill)
	survivesLeaderFault(c, w, (*testcluster.Member).Freeze)
	assertErrorsOnly(t, w.Audit())
}

func TestTheLeaderIsCutOff(t *testing.T) {
	c, w := startWithWorkload(t, testcluster.Options{})
	survivesLeaderFault(c, w, isolating(c, network.Drop))
	// The clients still reach this one, and must leave it.
	survivesLeaderFault(c, w, func(m *testcluster.Member) { c.Partition(network.Reset, m, c.Servers...) })
	assertErrorsOnly(t, w.Audit())
}

func TestAnOutageOfAllServersKillsNothing(t *testing.T) {
	c, w := startWithWorkload(t, testcluster.Options{})
	held, client := w.HoldOne(ledger.Granted)
	for _, m := range c.Servers {
		m.Kill()
	}
	w.Release(client)
	w.AwaitRun("the task ends meanwhile", func(r *ledger.Run) bool { return r.Token == held.Token && r.Ended })
	c.UndoFaults()
	w.AwaitProgress()
	assertErrorsOnly(t, w.Audit())
}

func TestEverythingIsKilled(t *testing.T) {
	c, w := startWithWorkload(t, testcluster.Options{})
	held, client := w.HoldOne(ledger.Granted)
	for _, m := range c.Members() {
		m.Kill()
	}
	for _, m := range c.Clients {
		m.PowerOff()
	}
	w.Release(client)
	c.UndoFaults()
	w.AwaitProgress()
	assertError(t, w.Audit(), held, "the machine restarted")
}

// steadyWrites is a writer none of whose writes may fail.
type steadyWrites struct {
	t       *testing.T
	written atomic.Int64
	stop    func()
}

func writeSteadily(t *testing.T, c *testcluster.Cluster) *steadyWrites {
	writing, cancel := context.WithCancel(context.Background())
	var writer sync.WaitGroup
	s := &steadyWrites{t: t, stop: func() { cancel(); writer.Wait() }}
	t.Cleanup(s.stop)
	writer.Go(func() {
		for writing.Err() == nil {
			if err := testcluster.Put(writing, c.API, "steady", strconv.FormatInt(s.written.Add(1), 10)); err != nil && writing.Err() == nil {
				t.Errorf("a write failed: %v", err)
			}
		}
	})
	return s
}

func (s *steadyWrites) awaitMore() {
	before := s.written.Load()
	harness.Until(s.t, "writes go on", func() bool { return s.written.Load() > before+1 })
}

func TestARollingRestartFailsNoWrite(t *testing.T) {
	c, w := startWithWorkload(t, testcluster.Options{})
	writes := writeSteadily(t, c)
	// The leader goes first, so its successor is stopped as a leader too.
	leader := c.Leader()
	for _, m := range append([]*testcluster.Member{leader}, testcluster.Except(c.Members(), leader)...) {
		m.Stop()
		writes.awaitMore()
		m.Start()
		c.AwaitHealthy()
	}
	writes.stop()
	assertErrorsOnly(t, w.Audit())
}

func TestAWipedServerRejoinsBySnapshot(t *testing.T) {
	c, w := startWithWorkload(t, testcluster.Options{})
	wiped := c.Leader()
	wiped.Wipe()
	c.CompactPast(1, testcluster.Except(c.Servers, wiped)...)
	wiped.Start()
	c.AwaitHealthy()
	transferLeadership(c, wiped)
	w.AwaitProgress()
	assertErrorsOnly(t, w.Audit())
}

// transferLeadership makes a server the leader, which shows that its log and its state are usable.
func transferLeadership(c *testcluster.Cluster, m *testcluster.Member) {
	c.Await(m.Name+" takes the lead", func(ctx context.Context) error {
		leader, err := c.API.TransferLeadership(ctx, m.Name, api.WriteOptions{})
		if err == nil && leader.Name != m.Name {
			return fmt.Errorf("%s took it", leader.Name)
		}
		return err
	})
}

// This is the closest that the binary can come to hashicorp/raft#697. That bug's endless loop needs a log that conflicts at the
// snapshot's own index, which takes more uncommitted entries than a leader ever has here. The tests of agent/server cover that case.
func TestAnOldLeaderWithConflictingEntriesRejoinsBySnapshot(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	var old *testcluster.Member
	var uncommitted string
	c.Await("a leader logs a write that it cannot commit", func(ctx context.Context) error {
		c.UndoFaults()
		c.AwaitHealthy()
		old = c.Leader()
		logged := old.LastEntry()
		uncommitted = fmt.Sprint("uncommitted-", logged)
		c.Isolate(network.Reset, old)
		if err := testcluster.Put(ctx, old.API, uncommitted, "x"); !errors.Is(err, api.ErrOutcomeUnknown) || old.LastEntry() == logged {
			return fmt.Errorf("it had stepped down already: %w", err)
		}
		return nil
	})
	conflicting := old.LastEntry()
	w := workload.Start(t, c, "load")
	c.CompactPast(conflicting, testcluster.Except(c.Servers, old)...)
	c.UndoFaults()
	c.AwaitHealthy()
	if old.Snapshot() <= conflicting {
		t.Errorf("its snapshot is at entry %d, and its log ended at %d", old.Snapshot(), conflicting)
	}

	// Its repaired log must also survive a restart, and let it lead.
	old.Kill()
	old.Start()
	transferLeadership(c, old)
	w.AwaitProgress()
	assertErrorsOnly(t, w.Audit())
	old.Run(1, "configmap", "get", uncommitted).Says("not found")
}

func TestADeadServerIsRemoved(t *testing.T) {
	c, w := startWithWorkload(t, testcluster.Options{})
	dead := c.Leader()
	c.Run(1, "operator", "raft", "remove-peer", dead.Name).Says("stop it first")
	dead.Kill()
	c.Run(0, "operator", "raft", "remove-peer", dead.Name).Prints("removed")
	c.Run(0, "operator", "raft", "list-peers").Lacks(dead.Name)
	w.AwaitProgress()
	// The audit starts it again, with its old log, and waits until it has a vote.
	assertErrorsOnly(t, w.Audit())
}
