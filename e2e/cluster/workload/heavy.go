package workload

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/ledger"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/harness"
)

const (
	// heavyNamespace keeps these workflows out of the lists that the other audits read.
	heavyNamespace = "heavy"
	// sharedBytes is the size of the value that sharers steps take as an input, and that scripts tasks have in their source.
	sharedBytes, sharers, scripts = 190 << 10, 300, 20
	// memoized tasks each have an output of memoBytes. Together those exceed what a ConfigMap holds.
	memoized, memoBytes = 20, 64 << 10
)

// Heavy is work that would take a server beyond testcluster.ServerMemory if a request multiplied its state.
type Heavy struct {
	*Workload
	client  *api.Client
	readers sync.WaitGroup
	// submitted has the workflows that were acknowledged. large is the one that is read, and whole the checksum of its first reply.
	submitted []string
	large     string
	whole     atomic.Uint32
	// submittedAt has the time before each workflow's first submission.
	submittedAt map[string]time.Time
}

// StartHeavy runs a workflow whose steps share a large value, for Read to fetch.
func (w *Workload) StartHeavy() *Heavy {
	w.t.Helper()
	h := &Heavy{Workload: w, client: w.cluster.API.InNamespace(heavyNamespace), submittedAt: map[string]time.Time{}}
	w.t.Cleanup(h.readers.Wait)
	h.large = h.run("large", loop(sharers, `inputs: {parameters: [{name: shared, value: "{{workflow.parameters.shared}}"}]}, suspend: {duration: "0"}`))
	h.await(h.large)
	return h
}

// loop returns the templates of a workflow that calls one template for each number below count, which it passes as i.
func loop(count int, template string) string {
	return fmt.Sprintf(`{name: main, parallelism: 2, steps: [[{name: each, template: item, withSequence: {count: "%d"}, arguments: {parameters: [{name: i, value: "{{item}}"}]}}]]},
  {name: item, %s}`, count, template)
}

// run submits a workflow with the templates until it is acknowledged, and returns its name.
func (h *Heavy) run(kind, templates string) (name string) {
	h.t.Helper()
	id := fmt.Sprintf("%s-%s-%d", h.name, kind, h.serial.Add(1))
	file := fmt.Appendf(nil, `{metadata: {name: %s}, spec: {entrypoint: main, ttlStrategy: {secondsAfterCompletion: %.0f},
  arguments: {parameters: [{name: shared, value: %q}]}, templates: [%s]}}`, id, longTTL.Seconds(), ballastOf(id, sharedBytes), templates)
	h.submittedAt[id] = time.Now()
	h.cluster.Await("a heavy workflow is submitted", func(context.Context) error {
		if _, answer := h.submit(h.client, file, id); answer != ledger.Acknowledged && !h.t.Failed() {
			return errors.New("it was refused")
		}
		return nil
	})
	h.submitted = append(h.submitted, id)
	return id
}

// await requires that a workflow succeeds.
func (h *Heavy) await(name string) {
	h.t.Helper()
	h.cluster.Await(name+" has finished", func(ctx context.Context) error {
		workflow, _, err := h.client.Workflow(ctx, name, api.WorkflowOptions{OmitNodes: true, OmitSpec: true})
		switch {
		case err != nil:
			return err
		case !workflow.Status.Phase.Finished():
			return fmt.Errorf("it is %s", workflow.Status.Phase)
		case workflow.Status.Phase != api.Succeeded:
			h.t.Fatalf("%s is %s: %s", name, workflow.Status.Phase, workflow.Status.Message)
		}
		return nil
	})
}

// read fetches the large workflow through an agent. It returns an error if the reply broke off, and fails the test if it is wrong.
func (h *Heavy) read(ctx context.Context, m *testcluster.Member) error {
	reply, err := m.Get(ctx, "/v1/workflow/"+h.large+"?namespace="+heavyNamespace)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(reply.Body) // The status says enough.
		err := fmt.Errorf("%s answers a large read with %s: %s", m, reply.Status, text)
		if reply.StatusCode != http.StatusServiceUnavailable {
			h.t.Error(err)
		}
		return err
	}
	sum := crc32.NewIEEE()
	size, err := io.Copy(sum, reply.Body)
	if err != nil {
		return err
	}
	if size < sharers*sharedBytes {
		h.t.Errorf("%s has passed off %d bytes as the large workflow", m, size)
	}
	h.whole.CompareAndSwap(0, sum.Sum32())
	if sum.Sum32() != h.whole.Load() {
		h.t.Errorf("the large workflow reads differently through %s", m)
	}
	return nil
}

// Read fetches the large workflow through every agent at once. A fault may break a reply off, but one that ends must be whole.
// The function that it returns waits for the replies, and counts those that ended.
func (h *Heavy) Read() (wait func() int) {
	members := h.cluster.Members()
	errs := make([]error, len(members))
	for i, m := range members {
		h.readers.Go(func() { errs[i] = h.read(h.t.Context(), m) })
	}
	return func() int {
		h.readers.Wait()
		return len(slices.DeleteFunc(errs, func(err error) bool { return err != nil }))
	}
}

// Share starts a loop whose scripts all contain one large value. Each fails unless it has got all of it.
func (h *Heavy) Share() {
	source := fmt.Sprintf("shared={{workflow.parameters.shared}}; [ ${#shared} = %d ]", len(ballastOf("", sharedBytes)))
	h.run("share", loop(scripts, fmt.Sprintf("script: {command: [sh], source: %q}, retryStrategy: {%s}", source, retryOnError)))
}

// Memoize starts a loop whose tasks have large outputs, which it caches.
func (h *Heavy) Memoize() string {
	script := fmt.Sprintf("until printf %%0%dd {{inputs.parameters.i}} >out; do sleep 0.1; done", memoBytes)
	return h.run("memoize", loop(memoized, fmt.Sprintf(`inputs: {parameters: [{name: i}]}, container: {command: [sh, -c, %q]}, retryStrategy: {%s},
  outputs: {parameters: [{name: out, valueFrom: {path: out}}]}, memoize: {key: "k{{inputs.parameters.i}}", maxAge: 24h, cache: {configMap: {name: %s}}}`,
		script, retryOnError, h.name)))
}

// auditCache requires that a further run of the memoized loop takes every output from the cache.
func (h *Heavy) auditCache() {
	h.t.Helper()
	name, hits := h.Memoize(), 0
	h.await(name)
	h.cluster.Await("the memoized loop is read", func(ctx context.Context) error {
		workflow, _, err := h.client.Workflow(ctx, name, api.WorkflowOptions{OmitSpec: true})
		if err != nil {
			return err
		}
		for _, step := range workflow.Status.Nodes {
			if memo := step.MemoizationStatus; memo != nil && memo.Hit {
				if out := step.Outputs.Parameters[0].Value; len(out) == memoBytes && strings.HasSuffix(out, "0"+memo.Key[1:]) {
					hits++
				}
			}
		}
		_, err = h.client.DeleteConfigMap(ctx, h.name, api.WriteOptions{})
		return err
	})
	if hits != memoized {
		h.t.Errorf("%s has got %d of its %d outputs from the cache", name, hits, memoized)
	}
}

// Squeeze has a task's many small processes take more than a client's memory, until Relieve.
// It returns once the kernel has killed several, and requires that it has spared the agent and the supervisor.
func (h *Heavy) Squeeze(m *testcluster.Member) {
	h.t.Helper()
	const processBytes, kills = 8 << 20, 8
	h.cluster.AwaitNode(m, api.NodeReady)
	supervisors, before := m.Supervisors(), m.Memory.Kills()
	harness.Must(h.t, os.WriteFile(h.squeezeFile(), nil, 0o600))
	// Each dd fills its buffer, and then waits for a reader that never reads.
	script := fmt.Sprintf(`[ -e '%[1]s' ] || exit 0
for i in $(seq %[2]d); do dd if=/dev/zero bs=%[3]d count=1 2>/dev/null & done | while [ -e '%[1]s' ] && kill -0 %[4]d; do sleep 0.1; done`,
		h.squeezeFile(), testcluster.ClientMemory/processBytes+2*kills, processBytes, os.Getpid())
	h.run("squeeze", fmt.Sprintf(`{name: main, podSpecPatch: "nodeName: %s", container: {command: [sh, -c, %q]}, retryStrategy: {%s}}`, m.Name, script, retryOnError))
	h.cluster.Await("the kernel kills processes on "+m.Name, func(context.Context) error {
		if killed := m.Memory.Kills() - before; killed < kills {
			return fmt.Errorf("it has killed %d", killed)
		}
		return nil
	})
	if !slices.ContainsFunc(m.Supervisors(), func(pid int) bool { return slices.Contains(supervisors, pid) }) {
		h.t.Errorf("the kernel has killed the supervisor of %s", m)
	}
}

func (h *Heavy) squeezeFile() string { return filepath.Join(h.cluster.Dir, h.name+"-squeeze") }

// Relieve undoes Squeeze.
func (h *Heavy) Relieve() { harness.Must(h.t, os.RemoveAll(h.squeezeFile())) }

// Audit follows the workload's own. It requires that every heavy workflow succeeds, that every agent gives the large one whole,
// and that the cache is complete. It then deletes the workflows, and returns the attempts that ended as Error.
func (h *Heavy) Audit() (summary Summary) {
	h.t.Helper()
	h.Relieve()
	h.readers.Wait()
	for _, name := range h.submitted {
		h.await(name)
	}
	// Faults may have broken off every read so far.
	for _, m := range h.cluster.Members() {
		h.cluster.Await(m.Name+" gives the large workflow whole", func(ctx context.Context) error { return h.read(ctx, m) })
	}
	if slices.ContainsFunc(h.submitted, func(name string) bool { return strings.Contains(name, "-memoize-") }) {
		h.auditCache()
	}
	for _, name := range h.submitted {
		attempts := h.attemptsOf(stored{WorkflowSummary: api.WorkflowSummary{Namespace: heavyNamespace, Name: name}})
		summary.Errors = append(summary.Errors, h.auditErrors(attempts, testcluster.Period{Start: h.submittedAt[name]})...)
		summary.Workflows, summary.Runs = summary.Workflows+1, summary.Runs+len(attempts)
		h.cluster.Await("a workflow is deleted", func(ctx context.Context) error {
			_, err := h.client.DeleteWorkflow(ctx, name, api.WriteOptions{IdempotencyKey: "delete " + name})
			return err
		})
	}
	h.t.Logf("%s has had %d heavy workflows, with %d attempts, of which %d ended as Error", h.name, summary.Workflows, summary.Runs, len(summary.Errors))
	return summary
}
