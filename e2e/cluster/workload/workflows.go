package workload

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/history"
	"github.com/weirflow/weir/e2e/cluster/ledger"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/structs/limits"
)

// submitPause is the wait between one submitter's calls.
const submitPause = 100 * time.Millisecond

// runWorkflow submits a workflow as a user would, through whichever server answers, and follows it to its end.
func (w *Workload) runWorkflow(k workflowKind) {
	submission := ledger.Submission{ID: fmt.Sprintf("%s-%s-%d-", w.name, k.name, w.serial.Add(1)), Stages: k.stages, Fails: k.fails}
	life, name := testcluster.Period{Start: time.Now()}, ""
	name, submission.Answer = w.submit(w.cluster.API, w.file(k, submission.ID), submission.ID)
	if submission.Answer == ledger.Acknowledged && w.follow(name) {
		life.End = time.Now()
		if slices.ContainsFunc(kinds, func(other workflowKind) bool { return other.name == k.name }) {
			w.finished.Add(1)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.submissions, w.lives[submission.ID] = append(w.submissions, submission), life
}

// submit repeats a submission under one idempotency key for as long as its outcome is unknown.
func (w *Workload) submit(client *api.Client, file []byte, id string) (name string, answer ledger.Answer) {
	options := api.SubmitOptions{WriteOptions: api.WriteOptions{IdempotencyKey: id}}
	for unknown := false; w.t.Context().Err() == nil; time.Sleep(submitPause) {
		workflow, err := client.Submit(w.t.Context(), file, options)
		if err == nil {
			return workflow.Metadata.Name, ledger.Acknowledged
		}
		w.expectOutage("submitting "+id, err)
		unknown = unknown || errors.Is(err, api.ErrOutcomeUnknown)
		if !unknown {
			return "", ledger.Refused
		}
	}
	return "", ledger.Unknown
}

// follow watches a workflow to its end, and records each answer's index for the history checker. It reports whether it saw the end.
func (w *Workload) follow(name string) bool {
	for options := (api.WorkflowOptions{OmitNodes: true, OmitSpec: true}); w.ctx.Err() == nil; time.Sleep(submitPause) {
		call := history.Call{Kind: history.Watch, Agent: "any server", Object: name, Began: w.now()}
		workflow, meta, err := w.cluster.API.Workflow(w.ctx, name, options)
		if api.CodeOf(err) == api.CodeNotFound && w.cluster.ShortRetention {
			// It has finished and moved to the archive since the last answer, or else the audit will miss it.
			return true
		}
		if err != nil {
			if !w.expectOutage("following "+name, err) {
				return false
			}
			continue
		}
		call.Index, call.Value, options.Index = meta.Index, string(workflow.Status.Phase), meta.Index
		w.record(call)
		if workflow.Status.Phase.Finished() {
			return true
		}
	}
	return false
}

const (
	permits, parallelism = 3, 2
	// retryOnError reruns a task that a fault ended, but never one that failed by itself.
	retryOnError = "limit: 100, retryPolicy: OnError"
)

// workflowKind is one shape of workflow, with the limits that its tasks must keep to.
type workflowKind struct {
	name   string
	stages [][]string
	// main is the body of the entrypoint, which calls the template named task.
	main string
	// fields and container are extra YAML for the task's template and its container. claims are the limits that those set.
	fields, container string
	claims            []ledger.Claim
	// inputs and retry are extra YAML for the task's inputs and its retryStrategy, and work is extra lines for its script.
	// In these, $DIR stands for the cluster's folder.
	inputs, retry, work string
	// ttl, if set, is its ttlStrategy. It applies only under short retention, so that other tests find every workflow in the list.
	ttl time.Duration
	// fails makes the task exit with 1 after its work. ballast is the size of a parameter that only takes up room.
	fails   bool
	ballast int
}

// A workflow of the short TTL reaches the archive before the audit, and one of the long TTL never does.
const shortTTL, longTTL = 2 * time.Second, 1000 * time.Hour

// A burst of bulky workflows fills the servers' memory at the start. The rest come slowly, since every comparison of replicas reads them all.
const bulkyBurst, bulkyPause = 12, 1500 * time.Millisecond

// bulky is stored with its ballast twice, in the spec and as a value. So every eight of them push all older workflows out of memory.
var bulky = workflowKind{
	name: "bulky", stages: [][]string{{"only"}}, fails: true, ballast: limits.RecentBytes / 16,
	main: fmt.Sprintf("steps: [[{name: only, %s}]]", callTask("only")),
}

// ballastOf returns text that depends only on a submission's ID, and hardly compresses.
func ballastOf(id string, size int) string {
	data := make([]byte, base64.RawURLEncoding.DecodedLen(size))
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(id))).Read(data) // It never fails.
	return base64.RawURLEncoding.EncodeToString(data)
}

var kinds = []workflowKind{{
	name: "fan", stages: [][]string{{"a", "b", "c"}, {"last"}},
	main:   fmt.Sprintf("parallelism: %d, steps: [[{name: each, withItems: [a, b, c], %s}], [{name: last, %s}]]", parallelism, callTask("{{item}}"), callTask("last")),
	fields: "synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: pool}}]}",
	claims: []ledger.Claim{{Scope: ledger.Granted, Name: "pool", Limit: permits}, {Scope: ledger.Granted, Name: "{{workflow.name}}", Limit: parallelism}},
}, {
	name: "device", stages: [][]string{{"a"}, {"b"}}, ttl: shortTTL,
	main:      fmt.Sprintf("dag: {tasks: [{name: a, %s}, {name: b, depends: a, %s}]}", callTask("a"), callTask("b")),
	container: fmt.Sprintf("resources: {limits: {%s: 1}}", testcluster.Device),
	claims:    []ledger.Claim{{Scope: ledger.OnNode, Name: "$node-device-$WEIR_DEVICES_EXAMPLE_COM_DEVICE", Limit: 1}},
}, {
	name: "leased", stages: [][]string{{"only"}}, ttl: longTTL,
	main:   fmt.Sprintf("steps: [[{name: only, %s}]]", callTask("only")),
	fields: "metadata: {annotations: {weir/lease: 5s}}, synchronization: {mutexes: [{name: sole}]}",
	claims: []ledger.Claim{{Scope: ledger.Leased, Name: "sole", Limit: 1}},
}}

// callTask returns the YAML that calls the template task, which writes step as its name in the ledger.
func callTask(step string) string {
	return fmt.Sprintf("template: task, arguments: {parameters: [{name: step, value: %q}]}", step)
}

// file returns a workflow whose name begins with id, and the semaphore's ConfigMap.
func (w *Workload) file(k workflowKind, id string) []byte {
	container := fmt.Sprintf("command: [sh, -c, %q], %s", w.script(k), k.container)
	ttl := ""
	if k.ttl != 0 && w.cluster.ShortRetention {
		ttl = fmt.Sprintf("secondsAfterCompletion: %.0f", k.ttl.Seconds())
	}
	file := fmt.Sprintf(`apiVersion: v1
kind: ConfigMap
metadata: {name: limits}
data: {pool: "%d"}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: %s, labels: {kind: %s}}
spec:
  entrypoint: main
  ttlStrategy: {%s}
  arguments: {parameters: [{name: ballast, value: %q}]}
  templates:
  - {name: main, inputs: {parameters: [{name: ballast}]}, %s}
  - {name: task, inputs: {parameters: [{name: step}], %s}, container: {%s}, retryStrategy: {%s, %s}, %s}
`, permits, id, k.name, ttl, ballastOf(id, k.ballast), k.main, k.inputs, container, retryOnError, k.retry, k.fields)
	return []byte(strings.ReplaceAll(file, "$DIR", w.cluster.Dir))
}

// script returns a task's shell script. The task works out its node's name from its own folder, so that nothing in the
// ledger but the token depends on the servers. A held task also ends when the test's process does. It prints wholeLog.
func (w *Workload) script(k workflowKind) string {
	words := []string{ledger.Claim{Scope: ledger.OnNode, Name: "$node", Limit: w.cluster.MaxTasks}.String()}
	for _, claim := range k.claims {
		words = append(words, claim.String())
	}
	return fmt.Sprintf(`say() { echo "$1 $WEIR_FENCING_TOKEN $2" >> '%s'; }
node=${HOME%%%%/client/tasks*}; node=${node##*/}
say start "$node {{workflow.name}} {{inputs.parameters.step}} %s"
trap 'say term' TERM
i=1; while [ $i -lt %d ]; do echo "$WEIR_FENCING_TOKEN $i"; i=$((i+1)); done
%s
sleep 0.2
while [ -e '%s'"$node" ] && kill -0 %d; do say tick; sleep 0.1; done
echo "$WEIR_FENCING_TOKEN $i"
say end
! %t`, w.ledgerFile(), strings.Join(words, " "), logLines, k.work, w.holdFile(""), os.Getpid(), k.fails)
}
