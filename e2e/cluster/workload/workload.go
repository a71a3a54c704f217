// Package workload keeps a cluster busy while a test injects faults, and then audits the guarantees. Start with Start and Audit.
//
// Three kinds of goroutine run at once. Some submit workflows whose tasks write a ledger (workflows.go), some write and read
// ConfigMaps through every agent (registers.go), and one compares the servers' replicas (replicas.go).
// On a cluster with short retention, the workflows also fill the servers' disks and the archive, which archive.go and logs.go audit.
// They then hand on artifacts too (artifacts.go). What needs much memory is in heavy.go.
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
	"github.com/weirflow/weir/internal/pause"
)

// Workload is one period of load. Several may follow each other on one cluster.
type Workload struct {
	t       testing.TB
	cluster *testcluster.Cluster
	// name is the prefix of the names of all its objects and files.
	name      string
	startedAt time.Time

	// ctx ends with Stop. A submission uses the test's context instead, since the audit needs its answer.
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	// serial numbers the submissions and the written values. finished counts the workflows that have ended, of those in kinds.
	serial, finished atomic.Int64

	mu          sync.Mutex
	submissions []ledger.Submission
	// lives has, for each submission, the period from before it was made until its workflow was seen to have ended.
	lives    map[string]testcluster.Period
	calls    []history.Call
	replicas replicas
}

// Start begins a workload, and returns once some of its workflows have finished.
func Start(t testing.TB, c *testcluster.Cluster, name string) *Workload {
	t.Helper()
	w := &Workload{t: t, cluster: c, name: name, startedAt: time.Now(), replicas: replicas{digests: map[uint64]digest{}}, lives: map[string]testcluster.Period{}}
	w.ctx, w.stop = context.WithCancel(t.Context())
	t.Cleanup(w.Stop)
	// Two submitters of each kind compete for its limits.
	for _, kind := range slices.Concat(kinds, kinds) {
		w.repeat(submitPause, func() { w.runWorkflow(kind) })
	}
	if c.ShortRetention {
		for range bulkyBurst {
			w.workers.Go(func() { w.runWorkflow(bulky) })
		}
		w.repeat(bulkyPause, func() { w.runWorkflow(bulky) })
		w.repeat(submitPause, func() { w.runWorkflow(handing) })
	}
	for _, m := range c.Members() {
		w.repeat(callPause, w.caller(m))
	}
	w.repeat(w.inspectionPause(), w.sampleReplicas)
	w.AwaitProgress()
	return w
}

// repeat calls work in a goroutine until Stop, with a pause between calls.
func (w *Workload) repeat(interval time.Duration, work func()) {
	w.workers.Go(func() {
		for err := w.ctx.Err(); err == nil; err = pause.For(w.ctx, interval) {
			work()
		}
	})
}

// Stop submits nothing more, and returns once each submission has its answer. The submitted workflows keep running.
func (w *Workload) Stop() {
	w.stop()
	w.workers.Wait()
}

// AwaitProgress waits until more workflows have finished than can have been under way, so that at least one ran from start to end.
func (w *Workload) AwaitProgress() {
	w.t.Helper()
	enough := w.finished.Load() + int64(2*len(kinds)) + 1
	w.cluster.Await("more workflows finish", func(context.Context) error {
		if lacking := enough - w.finished.Load(); lacking > 0 {
			return fmt.Errorf("%d have yet to finish", lacking)
		}
		return nil
	})
}

func (w *Workload) ledgerFile() string { return filepath.Join(w.cluster.LogDir, w.name+".ledger") }

func (w *Workload) holdFile(node string) string {
	return filepath.Join(w.cluster.Dir, w.name+"-hold-"+node)
}

// Runs returns the runs that the ledger has so far.
func (w *Workload) Runs() []*ledger.Run {
	w.t.Helper()
	name, err := filepath.Rel(w.cluster.Dir, w.ledgerFile())
	harness.Must(w.t, err)
	runs, err := ledger.Parse(w.cluster.Lines(name))
	harness.Must(w.t, err)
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

// Hold keeps the tasks on the clients from ending. They survive SIGTERM, and keep writing to the ledger.
func (w *Workload) Hold(clients ...*testcluster.Member) {
	for _, m := range clients {
		harness.Must(w.t, os.WriteFile(w.holdFile(m.Name), nil, 0o600))
	}
}

// Release undoes Hold.
func (w *Workload) Release(clients ...*testcluster.Member) {
	for _, m := range clients {
		harness.Must(w.t, os.RemoveAll(w.holdFile(m.Name)))
	}
}

// HoldOne waits for a task with a claim of the scope, and holds all tasks on its client. It returns that task's run and the client.
func (w *Workload) HoldOne(scope ledger.Scope) (*ledger.Run, *testcluster.Member) {
	w.t.Helper()
	// Tasks that were held before this call do not count, since they may be about to end.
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
