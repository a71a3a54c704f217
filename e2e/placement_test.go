package e2e

import (
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/weirflow/weir/e2e/harness"
)

// fleet is one server, which clients join.
type fleet struct {
	*harness.Agent
	rpc string
}

func newFleet(t *testing.T, flags ...string) fleet {
	t.Helper()
	s, rpc := harness.NewShell(t), harness.ClosedAddress(t)
	server := s.Agent(slices.Concat([]string{
		"-server", "-bootstrap-expect", "1", "-data-dir", filepath.Join(s.Dir, "server"), "-rpc-addr", rpc, "-serf-addr", harness.ClosedAddress(t),
	}, flags)...)
	server.AwaitReady()
	return fleet{server, rpc}
}

// join starts a client, whose data folder has its name.
func (f fleet) join(name string, flags ...string) *harness.Agent {
	node := f.Shell.Agent(slices.Concat([]string{"-client", "-name", name, "-data-dir", filepath.Join(f.Dir, name), "-servers", f.rpc}, flags)...)
	node.AwaitReady()
	return node
}

func TestATaskWaitsForANodeThatSuitsIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("plain", "-driver", "raw_exec")
	const task = `{name: main, container: {command: [echo, "$(NODE)", "$(CUDA_VISIBLE_DEVICES)"], resources: {limits: {nvidia.com/gpu: 2}},` +
		` env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}}`
	tolerant := f.Submit(workflow("nodeSelector: {pool: gpu}, tolerations: [{key: spot, operator: Exists}]", task))
	strict := f.Submit(workflow("", task))
	f.Run(0, "why", tolerant).Prints("no node has the label pool=gpu")
	f.Run(0, "why", strict).Prints("needs 2 nvidia.com/gpu; no node has any")

	f.join("big", "-driver", "raw_exec", "-label", "pool=gpu", "-taint", "spot", "-resource", "nvidia.com/gpu=2")
	f.Run(0, "logs", "-f", tolerant).Prints("big 0,1\n")
	f.Run(0, "why", strict).Prints("big, has the taint spot:NoSchedule")
}

func TestADrainMovesATaskThatHasARetryStrategy(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	gate := f.Gate("gate")
	f.join("old", "-driver", "raw_exec")
	name := f.Submit(workflow("", script("main", "echo ran >> $DIR/ledger; read -r _ < $DIR/gate", "retryStrategy: {limit: 1}")))
	f.AwaitLines("ledger", 1)
	f.Run(0, "node", "drain", "old", "--deadline", "0s", "--wait")
	f.Run(0, "why", name).Prints("old, is draining")

	f.join("new", "-driver", "raw_exec")
	gate.Pass(1)
	f.Run(0, "wait", name)
	f.Run(0, "get", name).Prints("its node old was drained")
	assertLedger(t, f.Agent, "ran", "ran")
}

func TestAFrozenClientStopsOnlyItsLeasedTask(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-disconnect-after", "2s")
	gate := f.Gate("gate")
	node := f.join("n", "-driver", "raw_exec")
	leased := f.Submit(workflow("", script("main", held, "metadata: {annotations: {weir/lease: 5s}}")))
	plain := f.Submit(workflow("", script("main", "echo ran >> $DIR/ledger; read -r _ < $DIR/gate")))
	pids := f.AwaitLines("pids", 2)
	f.AwaitLines("ledger", 1)

	node.Process.Signal(syscall.SIGSTOP)
	defer node.Process.Signal(syscall.SIGCONT)
	awaitGone(t, pids)
	node.Process.Signal(syscall.SIGCONT)
	f.Run(1, "wait", leased)
	f.Run(0, "get", leased).Prints("Error", "lease", "lapsed")
	gate.Pass(1)
	f.Run(0, "wait", plain)
	assertLedger(t, f.Agent, "ran")
}

func TestRunTakesAWorkflowThatWasWrittenForLargerMachines(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	file := s.File("big.yaml", workflow("nodeSelector: {pool: gpu}",
		`{name: main, container: {command: [echo, "gpu $(CUDA_VISIBLE_DEVICES)"], resources: {limits: {cpu: 4096, memory: 100Ti, nvidia.com/gpu: 1}}}}`))
	s.Run(0, "run", file, "-driver", "raw_exec", "-node-label", "pool=gpu", "-resource", "nvidia.com/gpu=1").Prints("gpu 0\n").Says("asks for 4096 cpu").Lacks("pool=gpu")
	s.Run(0, "run", file, "-driver", "raw_exec").Prints("gpu $(CUDA_VISIBLE_DEVICES)\n").Says("warning: a task asks for the label pool=gpu", "nvidia.com/gpu")

	elsewhere := "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}}"
	runWith(s, 0, workflow(elsewhere, script("main", "true", `podSpecPatch: '{nodeName: far}'`)), "-taint", "busy").Says("the node far", "the affinity zone In (a)", "the taint busy")
}

func TestWaitSaysWhyNoNodeWillDo(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	name := a.Submit(workflow("nodeSelector: {pool: gpu}", script("main", "true")))
	waiter := a.Start("wait", name)
	waiter.Await("no node has the label pool=gpu")
	a.Run(0, "stop", name)
	waiter.Wait(1)
}
