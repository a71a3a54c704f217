// Package cluster tests the built binary as three servers and two clients, under a workload and through faults.
package cluster

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/e2e/cluster/ledger"
	"github.com/weirflow/weir/e2e/cluster/machine"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/cluster/workload"
	"github.com/weirflow/weir/e2e/harness"
)

func TestMain(m *testing.M) {
	machine.OwnMounts()
	os.Exit(harness.Main(m))
}

// startWithWorkload starts a cluster and a workload, and marks the test as parallel.
func startWithWorkload(t *testing.T, options testcluster.Options) (*testcluster.Cluster, *workload.Workload) {
	t.Helper()
	t.Parallel()
	c := testcluster.Start(t, options)
	return c, workload.Start(t, c, "load")
}

// assertErrorsOnly checks that every attempt which ended as Error did so for one of the
// reasons. A lease may expire in any outage, so that is always allowed.
func assertErrorsOnly(t *testing.T, summary workload.Summary, reasons ...string) {
	t.Helper()
	for _, attempt := range summary.Errors {
		if !slices.ContainsFunc(append(reasons, "lease"), func(reason string) bool { return strings.Contains(attempt.Message, reason) }) {
			t.Errorf("a task ended as Error: %+v", attempt)
		}
	}
}

// assertError checks that a run ended as Error for a reason.
func assertError(t *testing.T, summary workload.Summary, run *ledger.Run, reason string) {
	t.Helper()
	if !slices.ContainsFunc(summary.Errors, func(a ledger.Attempt) bool { return a.Token == run.Token && strings.Contains(a.Message, reason) }) {
		t.Errorf("%s is not an Error that says %q: %+v", run, reason, summary.Errors)
	}
}

// awaitRerun waits until a run's step has started again, and returns that run.
func awaitRerun(w *workload.Workload, run *ledger.Run) *ledger.Run {
	return w.AwaitRun("the step starts again", func(r *ledger.Run) bool { return r.Task == run.Task && r.Token > run.Token })
}

// awaitSignal waits until a run has got SIGTERM.
func awaitSignal(w *workload.Workload, run *ledger.Run) {
	w.AwaitRun("the task gets SIGTERM", func(r *ledger.Run) bool { return r.Token == run.Token && r.Signaled })
}

// workflow returns a file whose entrypoint runs shell commands.
func workflow(name, commands string) string {
	return fmt.Sprintf("{metadata: {name: %s}, spec: {entrypoint: main, templates: [{name: main, container: {command: [sh, -c, %q]}}]}}", name, commands)
}
