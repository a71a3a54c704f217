package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

func TestAgentFlagsAndBanner(t *testing.T) {
	t.Parallel()
	rpc := harness.ClosedAddress(t)
	a := harness.Dev(t, "--name=bench", "-rpc-addr", rpc, "-max-tasks=7", "-label", "zone=a", "-label", "disk=ssd", "-log-json", "-data-dir=state")
	a.Process.Await("WEIR_ADDR")

	node := harness.JSON[api.Node](a.Run(0, "node", "status", "bench", "-o", "json"))
	if node.MaxTasks != 7 || node.Labels["zone"] != "a" || node.Labels["disk"] != "ssd" {
		t.Errorf("the node is %+v", node)
	}
	a.Run(0, "node", "status", "bench").Prints("bench", "0/7", "zone=a")
	a.Run(1, "node", "status", "nobody").Says("nobody")
	a.Run(0, "operator", "api", "/v1/status/leader").Prints(`"` + rpc + `"`)
	a.Run(1, "agent", "-dev", "-data-dir", "state", "-http-addr", "127.0.0.1:0").Says("state")
	a.Run(1, "agent", "-dev", "-http-addr", a.Address).Says(a.Address)
	a.Run(0, "operator", "check").Prints("the invariants hold")

	result := a.Stop().Prints("is ready", "http://"+a.Address, rpc, "bench", "raw_exec", "state").Says("shutting down")
	for line := range strings.Lines(result.Stderr) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a log line is not JSON: %s", line)
		}
	}
}

func TestAgentStopsItsTasksOnCtrlC(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	a.Gate("gate")
	a.Submit(workflow("", script("main", held)))
	pids := a.AwaitLines("pids", 2)
	a.Run(0, "operator", "check")
	a.Process.Interrupt()
	a.Process.Wait(0)
	awaitGone(t, pids)
}

func TestAgentExitsAtOnceOnASecondSignal(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t, "-data-dir", "data")
	gate := a.Gate("gate")
	name := a.Submit(workflow("", script("main", `trap '' TERM; echo up >> $DIR/ledger; read -r _ < $DIR/gate`)))
	a.AwaitLines("ledger", 1)
	a.Process.Interrupt()
	a.Process.Await("shutting down")
	a.Process.Interrupt()
	a.Process.Wait(1).Says("interrupted twice")

	gate.Pass(1)
	a.Restart()
	harness.Until(t, "the workflow ends", func() bool { return a.Get(name).Status.Phase.Finished() })
}

func TestOperatorAPI(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	a.Run(0, "operator", "api", "-verbose", "/v1/workflows?index=0").Prints("[]").Says("200 OK", "X-Weir-Index: ")
	a.Run(1, "operator", "api", "-verbose", "/v1/workflow/absent").Prints("not_found").Says("404", "X-Weir-Index: ")

	post := []string{"operator", "api", "-d", "@" + a.File("w.yaml", workflow("", script("main", "true"))), "-H", "Idempotency-Key: once", "/v1/workflows"}
	name := harness.JSON[api.Workflow](a.Run(0, post...)).Metadata.Name
	a.Run(0, post...).Prints(name)
	a.Run(0, "list", "-o", "name").Is(name + "\n")
	a.Run(0, "operator", "api", "-X", "delete", "/v1/workflow/"+name)
	a.Run(1, "get", name)
}

func TestCommandsFailOverToAnAgentThatAnswers(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	s := a.With("WEIR_ADDR="+harness.ClosedAddress(t)+", "+a.Address, "HTTP_PROXY=http://"+harness.ClosedAddress(t))
	s.Run(0, "submit", s.File("w.yaml", workflow("", script("main", "echo reached"))), "--log").Prints("reached")
}

func TestExitCodeWhenNoAgentAnswers(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	s.File("w.yaml", workflow("", script("main", "true")))
	s.File("settings.yaml", settings)
	for _, command := range []string{
		"submit w.yaml", "apply settings.yaml", "list", "get x", "watch x", "wait x y", "logs -f x", "stop x", "terminate x", "delete x",
		"configmap list", "configmap get x", "configmap delete x", "node status", "operator api /v1/health", "operator check",
	} {
		s.Run(3, strings.Fields(command)...).Is("").Says("no agent answered", "weir agent -dev")
	}
}

func TestExitCodeOfWrongUsage(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	s.File("w.yaml", workflow("", script("main", "true")))
	for command, says := range map[string]string{
		"lsit":                         "list",
		"get":                          "missing",
		"list extra":                   "extra",
		"list -namspace x":             "--namspace",
		"list -o xml":                  "json, yaml and name",
		"list --status Done":           "Done",
		"list --running --completed":   "no workflow could pass",
		"submit w.yaml -p novalue":     "NAME=VALUE",
		"submit w.yaml w.yaml -name a": "one workflow",
		"run w.yaml -max-tasks 0":      "at least 1",
		"configmap":                    "list, get, delete",
		"operator nothing":             "nothing",
		"operator api v1":              "not a path",
		"agent":                        "-dev",
		"agent -server -join a:1":      "needs -data-dir",
		"agent -client -data-dir d":    "needs -servers",
		"agent -dev -log-level loud":   "loud",
	} {
		s.Run(2, strings.Fields(command)...).Is("").Says(says, "--help")
	}
	s.With("WEIR_ADDR=ftp://127.0.0.1").Run(2, "list").Says("WEIR_ADDR")
}

func TestVersionAndHelp(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	s.Run(0, "version").Prints("weir ", "(go1.")
	s.Run(0, "version", "-o", "json").Prints(`"version"`)
	s.Run(0, "-help").Prints("run", "submit", "operator")
	s.Run(0, "submit", "-help").Prints("--parameter")
}
