package e2e

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/structs/limits"
)

// memoryCap is what the agent, and the supervisor of its tasks, may each have held at their peak.
const memoryCap = 1 << 30

// Another workflow, the bystander, runs a task after each kind of bad input, and must succeed in the end.
func TestOneAgentOutlastsBadInput(t *testing.T) {
	t.Parallel()
	a := harness.NewShell(t).With("GOMAXPROCS=2").Agent("-dev", "-driver", "raw_exec", "-data-dir", "data")
	a.AwaitReady()
	trials := []func(){
		func() { refusedAtLimit(t, a, strings.Repeat("#", limits.RequestBytes.Max+1), "request-bytes") },
		func() { refusedAtLimit(t, a, aliasBomb(), "yaml-nodes") },
		func() {
			refusedAtLimit(t, a, "spec: "+strings.Repeat("[", 5000)+strings.Repeat("]", 5000), "yaml-depth")
		},
		func() {
			failsAtLimit(t, a, workflow("", "{name: main, steps: [[{name: again, template: main}]]}"), "template-depth")
		},
		func() {
			failsAtLimit(t, a, workflow("", fanOut(2_000_000_000), script("item", "true", takesItem)), "loop-items")
		},
		func() {
			failsAtLimit(t, a, workflow("", script("main", "echo {{=len(map(1..9000, map(1..9000, map(1..9000, #))))}}")), "the limit expression-")
		},
		func() { writeWithoutEnd(t, a) },
		func() { flood(t, a) },
	}

	gate := a.Gate("gate")
	bystander := a.Submit(workflow("parallelism: 1", fanOut(len(trials)), script("item", "read -r _ < $DIR/gate; echo >> $DIR/passed", takesItem)))
	for i, trial := range trials {
		trial()
		gate.Pass(1)
		a.AwaitLines("passed", i+1)
	}
	a.Run(0, "wait", bystander)

	for _, pid := range append(harness.ProcessesUsing(a.Dir), a.Process.ID()) {
		if peak := peakMemory(pid); peak > memoryCap {
			t.Errorf("process %d has held %d MiB", pid, peak>>20)
		}
	}
}

// peakMemory is zero where there is no /proc.
func peakMemory(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0
	}
	kib, _ := strconv.Atoi(string(match[1]))
	return kib << 10
}

// post submits a file once, and without the checks of the command line.
func post(a *harness.Agent, file string) (status int, reply string) {
	client := http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Post("http://"+a.Address+"/v1/workflows", "application/yaml", strings.NewReader(file))
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func refusedAtLimit(t *testing.T, a *harness.Agent, file, limit string) {
	t.Helper()
	if status, reply := post(a, file); status/100 != 4 || !strings.Contains(reply, limit) {
		t.Errorf("want a refusal that names %s, got %d %.500s", limit, status, reply)
	}
}

// failsAtLimit runs a workflow that must fail, with a step that names the limit.
func failsAtLimit(t *testing.T, a *harness.Agent, file, limit string) {
	t.Helper()
	name := a.Submit(file)
	a.Run(1, "wait", name)
	a.AssertSettled(name)
	a.Run(0, "get", name, "-o", "json").Prints(limit)
}

// aliasBomb stands for 10^30 values.
func aliasBomb() string {
	file := "status:\n  a0: &a0 x\n"
	for i := range 30 {
		file += fmt.Sprintf("  a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	return file + workflow("", script("main", "true"))
}

// writeWithoutEnd stops a task once it has written twice what a node keeps.
func writeWithoutEnd(t *testing.T, a *harness.Agent) {
	const kept = limits.LogFiles * limits.LogFileBytes
	name := a.Submit(workflow("", script("main", fmt.Sprintf("head -c %d /dev/zero; echo > $DIR/written; cat /dev/zero", 2*kept))))
	a.AwaitLines("written", 1)
	a.Run(0, "stop", name)
	a.Run(1, "wait", name)

	var used int64
	_ = filepath.Walk(filepath.Join(a.Dir, "data", "client"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			used += info.Size()
		}
		return nil
	})
	if used < limits.LogFileBytes || used > kept+limits.LogFileBytes {
		t.Errorf("the node keeps %d MiB", used>>20)
	}
}

// flood sends many small workflows, and at the same time more large files than the agent could read within memoryCap.
func flood(t *testing.T, a *harness.Agent) {
	const senders, each = 40, 10
	small := workflow("", `{name: main, suspend: {}}`)
	// It is not UTF-8, so it costs little but its memory.
	large := "x\xff" + strings.Repeat("x", limits.RequestBytes.Max-2)
	var sending sync.WaitGroup
	for range senders {
		sending.Go(func() {
			if status, reply := post(a, large); status != http.StatusBadRequest && !strings.Contains(reply, "held-body-bytes") {
				t.Errorf("a large file got %d %.500s", status, reply)
			}
		})
		sending.Go(func() {
			for range each {
				if status, reply := post(a, small); status != http.StatusOK {
					t.Errorf("a small file got %d %.500s", status, reply)
				}
			}
		})
	}
	sending.Wait()
	// The bystander runs too.
	if running := harness.JSON[[]api.WorkflowSummary](a.Run(0, "operator", "api", "/v1/workflows?phase=Running,Pending")); len(running) != senders*each+1 {
		t.Errorf("%d workflows are unfinished", len(running))
	}
}
