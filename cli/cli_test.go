package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
)

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func quietApp() *app { return newApp(NewEnv(nil, io.Discard, io.Discard)) }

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
		equal(t, want, strings.Join(DoubleDashes(a.root(), strings.Fields(given)), " "))
	}
}

// awkward are strings that YAML could take for something else.
var awkward = []string{
	"", "true", "no", "null", "~", "1.10", "007", "1e3", "0x1f", "2026-01-02", "a: b", "- a", "# c", "a #c", " lead", "trail ", "*x", "{{x}}",
	"one\ntwo\n", "\n", " one\n  two", "a\n\n", "a \nb", "---", "a\n---\nb", "tab\t", "\x1b[0m\x00\x7f", "a\r\nb", `"\`, "é😀\u2028\u0085", "<<", "? a", "|",
}

func awkwardData() map[string]string {
	data := map[string]string{}
	for i, text := range awkward {
		data[fmt.Sprint("k", i)] = text
	}
	return data
}

func TestYAMLOutputReadsBackTheSame(t *testing.T) {
	var out bytes.Buffer
	p := NewEnv(nil, &out, io.Discard).AddOutput(&cobra.Command{})
	p.Format = FormatYAML
	if err := p.PrintOne(api.ConfigMap{Data: awkwardData()}, "", ""); err != nil {
		t.Fatal(err)
	}
	var back struct{ Data map[string]string }
	if err := yaml.Unmarshal(out.Bytes(), &back); err != nil {
		t.Fatalf("%v:\n%s", err, &out)
	}
	equal(t, awkwardData(), back.Data)
}

func TestWhatIsPostedLoadsBackTheSame(t *testing.T) {
	m := &spec.ConfigMap{APIVersion: spec.CoreVersion, Kind: spec.KindConfigMap, Metadata: spec.ObjectMeta{Name: "a"}, Data: awkwardData()}
	other := *m
	other.Metadata.Name = "b"
	file, err := documents(m, &other)
	if err != nil {
		t.Fatal(err)
	}
	bundle := manifest.Load([]manifest.Source{{Name: "request", Data: file}}, manifest.Options{Purpose: manifest.Run})
	equal(t, nil, bundle.Faults)
	equal(t, []*spec.ConfigMap{m, &other}, bundle.ConfigMaps)
}

func TestLogsReadAgainRepeatNoLine(t *testing.T) {
	// Each word is a step's letter and a line's time.
	fresh := func(positions *logPositions, lines string) string {
		var kept []string
		for word := range strings.FieldsSeq(lines) {
			if positions.advance(api.LogLine{Step: word[:1], Time: time.Unix(int64(word[1]-'0'), 0)}) {
				kept = append(kept, word)
			}
		}
		positions.rewind()
		return strings.Join(kept, " ")
	}
	positions := &logPositions{streams: map[logStream]*logPosition{}}
	equal(t, "a1 a2 a2 b3", fresh(positions, "a1 a2 a2 b3"))
	equal(t, "", fresh(positions, "a1 a2"))
	equal(t, "a2 a4 c1", fresh(positions, "b3 a1 a2 a2 a2 a4 c1"))

	tailed := &logPositions{streams: map[logStream]*logPosition{}, floor: time.Unix(5, 0)}
	equal(t, "a2 a6", fresh(tailed, "a2 a6"))
	equal(t, "a7 b8", fresh(tailed, "a1 a2 a2 a6 a7 b3 b8"))
}

func TestABreachFailsTheCheck(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"breaches": ["first breach", "second breach"]}`)
	}))
	defer agent.Close()
	t.Setenv("WEIR_ADDR", agent.URL)
	var out bytes.Buffer
	equal(t, ExitFailed, Main([]string{"operator", "check"}, nil, &out, io.Discard))
	equal(t, "first breach\nsecond breach\n", out.String())
}

func TestAnUnknownOutcomeHasItsOwnExitCode(t *testing.T) {
	env := NewEnv(nil, io.Discard, io.Discard)
	equal(t, ExitUnknown, env.Report(nil, &api.Error{Code: api.CodeOutcomeUnknown}))
	equal(t, ExitFailed, env.Report(nil, &api.Error{Code: api.CodeConflict}))
}

func TestOperatorAPITellsARefusalFromAnUnknownOutcome(t *testing.T) {
	for status, want := range map[int]int{500: 1, 502: ExitUnknown, 503: ExitUnknown, 504: ExitUnknown} {
		agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Setenv("WEIR_ADDR", agent.URL)
		if code := Main([]string{"operator", "api", "/v1/workflows"}, nil, io.Discard, io.Discard); code != want {
			t.Errorf("status %d: exit code %d, want %d", status, code, want)
		}
		agent.Close()
	}
}

func TestARefusalDoesNotHideAWorseOutcome(t *testing.T) {
	const unknown = ExitError(ExitUnknown)
	for _, c := range []struct{ first, second, want error }{
		{ErrFailed, unknown, unknown}, {unknown, ErrFailed, unknown}, {ErrFailed, nil, ErrFailed}, {nil, ErrFailed, ErrFailed}, {nil, nil, nil},
	} {
		if got := Worse(c.first, c.second); !errors.Is(got, c.want) {
			t.Errorf("%v and then %v give %v, want %v", c.first, c.second, got, c.want)
		}
	}
}

func TestImagesAreFoundInlineAndInDefaults(t *testing.T) {
	s := &spec.WorkflowSpec{TemplateDefaults: &spec.Template{Script: &spec.Script{Container: spec.Container{Image: "default"}}}}
	dag := &spec.Template{DAG: &spec.DAG{Tasks: make([]spec.DAGTask, 3)}}
	dag.DAG.Tasks[0].Inline = &spec.Template{Container: &spec.Container{Image: "inline"}}
	dag.DAG.Tasks[1].Inline = &spec.Template{Container: &spec.Container{}}
	dag.DAG.Tasks[2].Inline = &spec.Template{Script: &spec.Script{}}
	s.Templates = []spec.Template{{Steps: [][]spec.Call{{{Inline: dag}}}}}
	equal(t, []string{"inline", "default"}, imagesOf(&manifest.Bundle{Workflows: []*spec.Workflow{{Spec: *s}}}))
}

func TestAFallbackDriverRefusesOnlyImages(t *testing.T) {
	env, task := NewEnv(nil, io.Discard, io.Discard), &spec.Container{}
	bundle := &manifest.Bundle{Workflows: []*spec.Workflow{{Spec: spec.WorkflowSpec{Templates: []spec.Template{{Container: task}}}}}}
	if _, err := checkImages(env, bundle, []string{"raw_exec"}, false); err != nil {
		t.Errorf("without an image: %v", err)
	}
	task.Image = "alpine"
	if _, err := checkImages(env, bundle, []string{"raw_exec"}, false); err == nil || !strings.Contains(err.Error(), "-driver raw_exec") {
		t.Errorf("with an image: %v", err)
	}
}

func TestHelpNeedsACommandThatExists(t *testing.T) {
	for line, want := range map[string]int{
		"help": ExitDone, "help run": ExitDone, "help operator check": ExitDone, "help bogus": ExitUsage, "help node bogus": ExitUsage,
	} {
		var complaint strings.Builder
		if got := Main(strings.Fields(line), nil, io.Discard, &complaint); got != want || strings.Contains(complaint.String(), "bogus") != (want == ExitUsage) {
			t.Errorf("%s exits with %d, want %d: %s", line, got, want, &complaint)
		}
	}
}

func TestANamespaceCannotSeemToBoundWhatCoversThemAll(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "[]") }))
	defer agent.Close()
	t.Setenv("WEIR_ADDR", agent.URL)
	for line, want := range map[string]int{
		"system gc -n team": ExitUsage, "operator snapshot restore - -n team": ExitUsage, "cluster-template list -A": ExitUsage,
		"-n team node status": ExitDone, "-n team cluster-template list": ExitDone,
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
		equal(t, ExitDone, Main([]string{verb, api.Latest, "-o", "name"}, nil, &name, io.Discard))
		equal(t, "w\n", name.String())
		equal(t, ExitDone, Main([]string{verb, api.Latest, "-o", "json"}, nil, &object, io.Discard))
		var w api.Workflow
		equal(t, nil, json.Unmarshal(object.Bytes(), &w))
		equal(t, api.Succeeded, w.Status.Phase)
	}
}

func TestLintPrintsItsFaultsInAFormat(t *testing.T) {
	lint := func(format string) []byte {
		var out bytes.Buffer
		file := "spec:\n  entrypoint: none\n  templates: [{name: main, suspend: {}}]\nmetadata: {name: w}\n"
		equal(t, ExitFailed, Main([]string{"lint", "-", "-o", format}, strings.NewReader(file), &out, io.Discard))
		return out.Bytes()
	}
	equal(t, "stdin\n", string(lint("name")))
	var report lintReport
	equal(t, nil, json.Unmarshal(lint("json"), &report))
	if len(report.Faults) != 1 || report.Faults[0].Line != 2 || report.Warnings == nil {
		t.Errorf("the report is %+v", report)
	}
}
