// Package workload keeps a cluster busy while a test harms it, and then audits all that was promised.
//
// Lanes submit workflows whose tasks write a ledger. Callers write and read registers through every agent.
// An inspector compares the servers' replicas.
package workload

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirflow/weir/e2e/cluster/history"
	"github.com/weirflow/weir/e2e/cluster/ledger"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/harness"
)

// Workload is one spell of work. Several may follow each other on one cluster.
type Workload struct {
	t       testing.TB
	cluster *testcluster.Cluster
	// name begins the names of all its objects and files.
	name  string
	began time.Time

	// running ends with Stop. What must be seen through goes on until the test ends.
	running context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	// serial numbers the submissions and the values, and finished counts workflows.
	serial, finished atomic.Int64

	mu          sync.Mutex
	submissions []ledger.Submission
	calls       []history.Call
	replicas    replicas
}

// Start begins a workload, and returns once some of its workflows have finished.
func Start(t testing.TB, c *testcluster.Cluster, name string) *Workload {
	t.Helper()
	w := &Workload{t: t, cluster: c, name: name, began: time.Now(), replicas: replicas{digests: map[uint64]digest{}}}
	w.running, w.stop = context.WithCancel(t.Context())
	t.Cleanup(w.Stop)
	for _, kind := range slices.Concat(kinds, kinds) {
		w.repeat(lanePause, func() { w.runWorkflow(kind) })
	}
	for _, m := range c.Members() {
		w.repeat(callPause, w.caller(m))
	}
	w.repeat(inspectionPause, w.inspect)
	w.AwaitProgress()
	return w
}

func (w *Workload) repeat(pause time.Duration, work func()) {
	w.workers.Go(func() {
		for w.running.Err() == nil {
			work()
			select {
			case <-time.After(pause):
			case <-w.running.Done():
			}
		}
	})
}

// Stop submits nothing more, and returns once each submission has its answer. The workflows run on.
func (w *Workload) Stop() {
	w.stop()
	w.workers.Wait()
}

// AwaitProgress waits until more workflows have finished than were under way.
func (w *Workload) AwaitProgress() {
	w.t.Helper()
	enough := w.finished.Load() + int64(2*len(kinds)) + 1
	w.cluster.Await("more workflows finish", func(context.Context) error {
		if lacking := enough - w.finished.Load(); lacking > 0 {
			return fmt.Errorf("%d have yet to", lacking)
		}
		return nil
	})
}

func (w *Workload) ledgerFile() string { return filepath.Join(w.cluster.Evidence, w.name+".ledger") }

func (w *Workload) holdFile(node string) string {
	return filepath.Join(w.cluster.Dir, w.name+"-hold-"+node)
}

// Runs returns what the ledger has so far.
func (w *Workload) Runs() []*ledger.Run {
	w.t.Helper()
	name, err := filepath.Rel(w.cluster.Dir, w.ledgerFile())
	w.must(err)
	runs, err := ledger.Parse(w.cluster.Lines(name))
	w.must(err)
	return runs
}

// AwaitRun waits until the ledger has a run that matches, and returns the last that does.
func (w *Workload) AwaitRun(what string, matches func(*ledger.Run) bool) (found *ledger.Run) {
	w.t.Helper()
	harness.Until(w.t, what, func() bool {
		for _, run := range w.Runs() {
			if matches(run) {
				found = run
			}
		}
		return found != nil
	})
	return found
}

// Hold keeps the tasks on some clients from ending. They outlast SIGTERM, and go on writing to the ledger.
func (w *Workload) Hold(clients ...*testcluster.Member) {
	for _, m := range clients {
		w.must(os.WriteFile(w.holdFile(m.Name), nil, 0o600))
	}
}

// Release undoes Hold.
func (w *Workload) Release(clients ...*testcluster.Member) {
	for _, m := range clients {
		w.must(os.RemoveAll(w.holdFile(m.Name)))
	}
}

// HoldOne holds the tasks on the client that next runs one with a claim of the scope, and returns that run.
func (w *Workload) HoldOne(scope ledger.Scope) (*ledger.Run, *testcluster.Member) {
	w.t.Helper()
	// Those that were held before may be about to end.
	earlier := map[uint64]bool{}
	for _, run := range w.Runs() {
		earlier[run.Token] = run.Ticked
	}
	w.Hold(w.cluster.Clients...)
	held := w.AwaitRun("a task is held", func(r *ledger.Run) bool {
		return r.Ticked && !earlier[r.Token] && slices.ContainsFunc(r.Claims, func(c ledger.Claim) bool { return c.Scope == scope })
	})
	client := w.cluster.Member(held.Node)
	w.Release(testcluster.Except(w.cluster.Clients, client)...)
	return held, client
}

func (w *Workload) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}
