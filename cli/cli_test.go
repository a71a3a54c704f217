package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
)

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func quietApp() *app { return newApp(command.NewEnv(nil, io.Discard, io.Discard)) }

func TestLongFlagsTakeOneDashAndValuesAreLeftAlone(t *testing.T) {
	for given, want := range map[string]string{
		"agent -dev -data-dir=-dev -name -dev":     "agent --dev --data-dir=-dev --name -dev",
		"agent --name -driver -driver exec":        "agent --name -driver --driver exec",
		"submit -p -wait -wait f":                  "submit -p -wait --wait f",
		"submit -wp -log -log -":                   "submit -wp -log --log -",
		"submit -oname -nacme -pname=x -ojson":     "submit -oname -nacme -pname=x -ojson",
		"submit -- -wait":                          "submit -- -wait",
		"logs -f w -tail -1 -timestamps":           "logs -f w --tail -1 --timestamps",
		"operator api -verbose -d -header /v1":     "operator api --verbose -d -header /v1",
		"list -namspace x -unknown":                "list --namspace x --unknown",
		"get list -help":                           "get list --help",
		"-n team list -running":                    "-n team list --running",
		"run -driver raw_exec -max-tasks 2 w.yaml": "run --driver raw_exec --max-tasks 2 w.yaml",
	} {
		a := quietApp()
		equal(t, want, strings.Join(command.DoubleDashes(a.root(), strings.Fields(given)), " "))
	}
}

func TestADryRunListsAsManyItemsAsFoldSays(t *testing.T) {
	const file = `{metadata: {name: w}, spec: {entrypoint: main, templates: [
  {name: main, steps: [[{name: it, withSequence: {count: 12}, inline: {container: {command: [echo]}}}]]}]}}`
	for flag, want := range map[string]int{"": 10, "--fold 3": 3, "--fold 0": 12} {
		var out bytes.Buffer
		equal(t, command.ExitDone, Main(strings.Fields("run - --dry-run "+flag), strings.NewReader(file), &out, io.Discard))
		if got := strings.Count(out.String(), "$ echo"); got != want {
			t.Errorf("%q lists %d items, want %d:\n%s", flag, got, want, &out)
		}
	}
}

func TestABreachFailsTheCheck(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"breaches": ["first breach", "second breach"]}`)
	}))
	defer agent.Close()
	t.Setenv("WEIR_ADDR", agent.URL)
	var out bytes.Buffer
	equal(t, command.ExitFailed, Main([]string{"operator", "check"}, nil, &out, io.Discard))
	equal(t, "first breach\nsecond breach\n", out.String())
}

func TestAFailedSaveKeepsTheEarlierBackup(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		cutShort := gzip.NewWriter(w)
		fmt.Fprint(cutShort, "half the state")
		equal(t, nil, cutShort.Flush())
	}))
	defer agent.Close()
	t.Setenv("WEIR_ADDR", agent.URL)
	path := filepath.Join(t.TempDir(), "backup")
	equal(t, nil, os.WriteFile(path, []byte("earlier"), 0o600))
	equal(t, command.ExitFailed, Main([]string{"operator", "snapshot", "save", path}, nil, io.Discard, io.Discard))
	kept, _ := os.ReadFile(path)
	left, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*"))
	equal(t, "earlier", string(kept))
	equal(t, []string{path}, left)
}

func TestOperatorAPITellsARefusalFromAnUnknownOutcome(t *testing.T) {
	for status, want := range map[int]int{500: 1, 502: command.ExitUnknown, 503: command.ExitUnknown, 504: command.ExitUnknown} {
		agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Setenv("WEIR_ADDR", agent.URL)
		if code := Main([]string{"operator", "api", "/v1/workflows"}, nil, io.Discard, io.Discard); code != want {
			t.Errorf("status %d: exit code %d, want %d", status, code, want)
		}
		agent.Close()
	}
}

func TestHelpNeedsACommandThatExists(t *testing.T) {
	for line, want := range map[string]int{
		"help": command.ExitDone, "help run": command.ExitDone, "help operator check": command.ExitDone, "help bogus": command.ExitUsage, "help node bogus": command.ExitUsage,
	} {
		var complaint strings.Builder
		if got := Main(strings.Fields(line), nil, io.Discard, &complaint); got != want || strings.Contains(complaint.String(), "bogus") != (want == command.ExitUsage) {
			t.Errorf("%s exits with %d, want %d: %s", line, got, want, &complaint)
		}
	}
}

func TestANamespaceCannotSeemToBoundWhatCoversThemAll(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "[]") }))
	defer agent.Close()
	t.Setenv("WEIR_ADDR", agent.URL)
	for line, want := range map[string]int{
		"system gc -n team": command.ExitUsage, "operator snapshot restore - -n team": command.ExitUsage, "cluster-template list -A": command.ExitUsage,
		"-n team node status": command.ExitDone, "-n team cluster-template list": command.ExitDone,
	} {
		var complaint strings.Builder
		if got := Main(strings.Fields(line), strings.NewReader(""), io.Discard, &complaint); got != want {
			t.Errorf("%s exits with %d, want %d: %s", line, got, want, &complaint)
		}
	}
}

func TestWaitAndWatchPrintOnlyTheWorkflowUnderAFormat(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Weir-Index", "1")
		if strings.HasSuffix(r.URL.Path, "/steps") {
			fmt.Fprint(w, `[{"seq": 1, "name": "w", "phase": "Succeeded"}]`)
		} else {
			fmt.Fprint(w, `{"metadata": {"name": "w"}, "status": {"phase": "Succeeded", "finishedAt": "2026-01-02T03:04:05Z"}}`)
		}
	}))
	defer agent.Close()
	t.Setenv("WEIR_ADDR", agent.URL)
	for _, verb := range []string{"wait", "watch"} {
		var name, object bytes.Buffer
		equal(t, command.ExitDone, Main([]string{verb, api.Latest, "-o", "name"}, nil, &name, io.Discard))
		equal(t, "w\n", name.String())
		equal(t, command.ExitDone, Main([]string{verb, api.Latest, "-o", "json"}, nil, &object, io.Discard))
		var w api.Workflow
		equal(t, nil, json.Unmarshal(object.Bytes(), &w))
		equal(t, api.Succeeded, w.Status.Phase)
	}
}

func TestLintPrintsItsFaultsInAFormat(t *testing.T) {
	lint := func(format string) []byte {
		var out bytes.Buffer
		file := "spec:\n  entrypoint: none\n  templates: [{name: main, suspend: {}}]\nmetadata: {name: w}\n"
		equal(t, command.ExitFailed, Main([]string{"lint", "-", "-o", format}, strings.NewReader(file), &out, io.Discard))
		return out.Bytes()
	}
	equal(t, "stdin\n", string(lint("name")))
	var report lintReport
	equal(t, nil, json.Unmarshal(lint("json"), &report))
	if len(report.Faults) != 1 || report.Faults[0].Line != 2 || report.Warnings == nil {
		t.Errorf("the report is %+v", report)
	}
}
