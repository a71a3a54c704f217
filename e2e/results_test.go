package e2e

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

// wantFiles checks the texts of files. An empty text asks that there be no such file.
func wantFiles(t *testing.T, s *harness.Shell, files map[string]string) {
	t.Helper()
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join(s.Dir, name)); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
}

// junitCases reads a report into the name of each case's verdict, and its message.
func junitCases(t *testing.T, s *harness.Shell, name string) map[string]string {
	t.Helper()
	var report struct {
		Tests int `xml:"tests,attr"`
		Cases []struct {
			Name  string `xml:"name,attr"`
			Parts []struct {
				XMLName xml.Name
				Message string `xml:"message,attr"`
			} `xml:",any"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal([]byte(strings.Join(s.Lines(name), "\n")), &report); err != nil || report.Tests != len(report.Cases) {
		t.Fatalf("%s counts %d of %d cases: %v", name, report.Tests, len(report.Cases), err)
	}
	cases := map[string]string{}
	for _, c := range report.Cases {
		cases[c.Name] = "passed"
		if len(c.Parts) > 0 && c.Parts[0].Message != "" {
			cases[c.Name] = c.Parts[0].XMLName.Local + ": " + c.Parts[0].Message
		}
	}
	return cases
}

func TestAFailedRunLeavesItsResults(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	text := workflow("onExit: fine", `{name: main, dag: {tasks: [{name: flaky, template: flaky}, {name: bad, template: bad}, {name: omitted, template: fine, depends: bad}, `+
		`{name: skipped, template: fine, when: "1 == 2"}, {name: each, template: fine, withItems: ["../../[1]"]}]}}`,
		script("flaky", "[ {{retries}} = 1 ]", "retryStrategy: {limit: 1}"), script("fine", "echo out"),
		script("bad", `printf '\033[1m]]> <&\001\377\n' >&2; exit 3`, "retryStrategy: {limit: 0}"))
	w := harness.JSON[api.Workflow](runWith(s, 1, text, "--output-dir", "out", "--junit", "reports/junit.xml", "-o", "json").Says("each(0:../../[1]): out"))
	cases := junitCases(t, s, "reports/junit.xml")
	if !strings.HasPrefix(cases["workflow"], "failure: ") || w.Status.Phase != api.Failed {
		t.Errorf("the workflow is %s, and its case %q", w.Status.Phase, cases["workflow"])
	}
	delete(cases, "workflow")
	if diff := cmp.Diff(map[string]string{
		"main.flaky": "passed", "main.each(0:../../[1])": "passed", "main.onExit": "passed", "main.bad": "failure: No more retries left: main: Error (exit code 3)",
		"main.omitted": "skipped: omitted: depends condition not met", "main.skipped": "skipped: when '1 == 2' evaluated false",
	}, cases); diff != "" {
		t.Error(diff)
	}
	wantFiles(t, s, map[string]string{
		"out/steps/main/phase": "Failed", "out/steps/main.bad/exit-code": "3", "out/steps/main.bad(0)/log": "\033[1m]]> <&\001\377\n",
		"out/steps/main.bad(0)/stdout": "", "out/steps/main.each(0_.._..__1_)/stdout": "out\n",
	})
}

func TestAnInterruptedRunLeavesItsResults(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	s.Gate("gate")
	run := s.Start("run", "-driver", "raw_exec", s.File("run.yaml", workflow("", script("main", held))), "--output-dir", ".", "--junit", "junit.xml", "-o", "json")
	s.AwaitLines("pids", 2)
	run.Interrupt()
	if w := harness.JSON[api.Workflow](run.Wait(1)); w.Status.Phase != api.Failed || !strings.Contains(junitCases(t, s, "junit.xml")["main"], "Stopped") {
		t.Errorf("the workflow is %s, with the cases %v", w.Status.Phase, junitCases(t, s, "junit.xml"))
	}
	wantFiles(t, s, map[string]string{"steps/main/stdout": "held\n"})
}

func TestARunReplacesOnlyWhatARunWrote(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	s.File("out/notes", "mine")
	s.File("run.yaml", workflow("", script("main", "echo one"))+"---\n"+workflow("", script("main", "echo two")))
	s.Run(0, "run", "-driver", "raw_exec", ".", "--output-dir", "out")
	wantFiles(t, s, map[string]string{"out/test/steps/main/log": "one\n", "out/test~2/steps/main/log": "two\n"})

	// The folder that is run now holds results, which are no workflows to run.
	s.File("run.yaml", workflow("", script("main", "echo three")))
	s.Run(0, "run", "-driver", "raw_exec", ".", "--output-dir", "out")
	wantFiles(t, s, map[string]string{"out/test/steps/main/log": "", "out/steps/main/log": "three\n", "out/notes": "mine"})

	s.File("other/steps/plan", "mine")
	s.Run(1, "run", "run.yaml", "--output-dir", "other", "--junit", "junit.xml").Says("other/steps exists").Lacks("three")
	wantFiles(t, s, map[string]string{"other/steps/plan": "mine"})
	if got := junitCases(t, s, "junit.xml")["workflow"]; !strings.HasPrefix(got, "error: ") {
		t.Errorf("a run that was refused is reported as %q", got)
	}
}

func TestRunStartsAWorkflowFromATemplateOrASchedule(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	run := func(code int, args ...string) harness.Result {
		return s.Run(code, append([]string{"run", "-driver", "raw_exec", "lib"}, args...)...)
	}
	s.File("lib/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: m}}")
	run(1).Says("hold no workflow")
	s.File("lib/a.yaml", "{apiVersion: argoproj.io/v1alpha1, kind: WorkflowTemplate, metadata: {name: a, namespace: team}, spec: {entrypoint: main, templates: ["+script("main", "echo from a")+"]}}")
	run(0, "lib/a.yaml").Prints("from a").Says("workflowtemplate/a is run")
	s.File("lib/b.yaml", `{apiVersion: argoproj.io/v1alpha1, kind: CronWorkflow, metadata: {name: b}, spec: {schedules: ["* * * * *"], workflowSpec: {entrypoint: main, templates: [`+
		`{name: main, steps: [[{name: nap, template: nap}], [{name: note, template: note}]]}, {name: nap, suspend: {duration: 1h}}, `+script("note", "echo {{workflow.scheduledTime}} >> $DIR/ran")+"]}}}")
	run(2).Says("--from workflowtemplate/a or cronworkflow/b")
	run(1, "--from", "cronworkflow/a").Says("hold no cronworkflow/a")
	s.File("lib/c.yaml", workflow("", script("main", "echo c >> $DIR/ran")))
	run(0, "--from", "cronworkflow/b", "--scheduled-time", "2026-01-31T03:00:00Z", "--skip-waits")
	wantFiles(t, s, map[string]string{"ran": "2026-01-31T03:00:00Z\n"})
}
