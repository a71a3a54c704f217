package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/weirflow/weir/e2e/harness"
)

// startRun starts `weir run` on a text. The shell checks later that no process or temporary file is left.
func startRun(s *harness.Shell, text string) *harness.Process {
	return s.Start("run", "-driver", "raw_exec", s.File("run.yaml", text))
}

func TestRunPipedPrintsLogsAsTheyComeAndThenTheTree(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	gate := s.Gate("gate")
	run := startRun(s, workflow("",
		`{name: main, steps: [[{name: first, template: talk}], [{name: left, template: quiet}, {name: right, template: quiet}]]}`,
		script("talk", `echo before; read -r _ < $DIR/gate; echo after`), script("quiet", "true")))
	run.Await("first: before\n")
	gate.Pass(1)
	result := run.Wait(0).Prints("first: after\n", "STEP", "├─── ✔ first", "└─┬─ ✔ left", "  └─ ✔ right", "Succeeded in", "3/3").Lacks("\x1b")
	if result.Stderr != "" {
		t.Errorf("a good run has something on stderr: %s", result)
	}
}

func TestRunEndsWithTheRealCause(t *testing.T) {
	t.Parallel()
	templates := []string{
		script("harmless", "echo harmless; exit 9"),
		script("flaky", `echo "try {{retries}}"; [ {{retries}} = 1 ]`, "retryStrategy: {limit: 1}"),
		script("broken", `i=1; while [ $i -le 15 ]; do echo "line $i."; i=$((i+1)); done; exit 7`),
		script("fine", "true"),
	}
	cases := map[string]struct{ spec, main, step string }{
		"steps": {"", `{name: main, steps: [[{name: a, template: flaky}], [{name: b, template: harmless, continueOn: {failed: true}}, {name: cause, template: broken}]]}`, "cause"},
		"dag": {"", `{name: main, dag: {tasks: [{name: a, template: harmless}, {name: b, template: flaky, depends: a.Failed},
			{name: cause, template: broken, depends: b}, {name: d, template: fine, depends: cause}]}}`, "cause"},
		"retried loop item": {"retryStrategy: {limit: 0}", `{name: main, steps: [[{name: cause, template: broken, withItems: [x]}]]}`, "cause(0:x)(0)"},
		"exit handler":      {"onExit: broken", script("main", "true"), "test-"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			main := strings.ReplaceAll(c.main, "\n\t\t\t", " ")
			result := startRun(harness.NewShell(t), workflow(c.spec, append([]string{main}, templates...)...)).Wait(1)
			result.Says("Step "+c.step, "failed with exit code 7", "line 6.", "line 15.\n")
			for _, noise := range []string{"harmless", "try 0", "line 5."} {
				if strings.Contains(result.Stderr, noise) {
					t.Errorf("the summary has %q: %s", noise, result)
				}
			}
		})
	}
}

func TestRunGoesOnToTheNextWorkflowAfterAFailure(t *testing.T) {
	t.Parallel()
	text := workflow("", script("main", "echo one; false")) + "---\n" + workflow("", script("main", "echo two"))
	startRun(harness.NewShell(t), text).Wait(1).Prints("one", "Failed", "two", "Succeeded")
}

func TestRunSaysOnceThatImagesAreIgnored(t *testing.T) {
	t.Parallel()
	result := startRun(harness.NewShell(t), workflow("", fanOut(3), `{name: item, `+takesItem+`, container: {image: some/image, command: [echo]}}`)).Wait(0)
	result.Says("raw_exec driver ignores images (some/image)")
	if n := strings.Count(result.Stdout+result.Stderr, "ignore"); n != 1 {
		t.Errorf("said so %d times: %s", n, result)
	}
}

func TestCtrlCStopsARunAndRunsItsExitHandler(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	s.Gate("gate")
	run := startRun(s, workflow("onExit: tidy", script("main", held), script("tidy", "echo tidied")))
	pids := s.AwaitLines("pids", 2)
	run.Interrupt()
	run.Wait(1).Prints("held", "tidied", "Failed", "Stopped with strategy 'Stop'").Says("stopping", "interrupted")
	awaitGone(t, pids)
}

func TestASecondCtrlCTerminatesARun(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	s.Gate("gate")
	run := startRun(s, workflow("onExit: tidy", script("main", held), script("tidy", held+"; echo tidied")))
	s.AwaitLines("pids", 2)
	run.Interrupt()
	pids := s.AwaitLines("pids", 4)
	run.Interrupt()
	run.Wait(1).Says("stopping", "terminating").Lacks("tidied")
	awaitGone(t, pids)
}

func TestSIGTERMEndsARun(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	s.Gate("gate")
	run := startRun(s, workflow("", script("main", held)))
	pids := s.AwaitLines("pids", 2)
	run.Signal(syscall.SIGTERM)
	run.Wait(1)
	awaitGone(t, pids)
}

func TestRunCleansUpWhenItsReaderLeaves(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	s.Gate("gate")
	more := s.Gate("more")
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	file := s.File("run.yaml", workflow("",
		`{name: main, steps: [[{name: hold, template: hold}, {name: talk, template: talk}]]}`,
		script("hold", held), script("talk", "read -r _ < $DIR/more; echo unread")))
	run := s.StartWith(func(cmd *exec.Cmd) { cmd.Stdout = writer }, "run", "-driver", "raw_exec", file)
	_ = writer.Close()
	if line, err := bufio.NewReader(reader).ReadString('\n'); line != "hold: held\n" {
		t.Fatalf("read %q, %v", line, err)
	}
	pids := s.AwaitLines("pids", 2)
	_ = reader.Close()
	more.Pass(1)
	run.Wait(1).Lacks("error")
	awaitGone(t, pids)
}
