package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

func waitsForAPerson(s api.Step) bool { return s.Type == "Suspend" && s.WaitsFor == "person" }

func TestASuspendedWorkflowStartsNothing(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	gate := a.Gate("gate")
	name := a.Submit(workflow("", `{name: main, steps: [[{name: first, template: first}], [{name: second, template: second}]]}`,
		script("first", "echo first >> $DIR/ledger; read -r _ < $DIR/gate"), script("second", "echo second >> $DIR/ledger")))
	a.AwaitLines("ledger", 1)
	a.Run(0, "suspend", name).Is("workflow " + name + " suspended\n")
	gate.Pass(1)
	a.AwaitSteps(name, 1, func(s api.Step) bool { return s.DisplayName == "first" && s.Phase == api.Succeeded })

	a.Run(0, "get", name).Prints("Running (suspended)")
	a.Run(0, "why", name).Prints("suspended", "What you can do", "weir resume "+name)
	assertLedger(t, a, "first")
	a.Run(0, "resume", name)
	a.Run(0, "wait", name)
	assertLedger(t, a, "first", "second")
}

func TestUndoingASuspensionEndsNoSuspendStep(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	name := a.Submit(workflow("", `{name: main, steps: [[{name: approve, template: gate}, {name: soak, template: timed}]]}`,
		`{name: gate, suspend: {}}`, `{name: timed, suspend: {duration: 1h}}`))
	waiting := func(s api.Step) bool { return s.Type == "Suspend" && s.Phase == api.Running }
	a.AwaitSteps(name, 2, waiting)

	a.Run(0, "suspend", name)
	a.Run(0, "resume", name, "@latest", name).Is("workflow "+name+" resumed\n").Says("approve still waits to be resumed", "soak still waits until")
	// A page's button may be pressed twice, or after someone else has resumed the workflow.
	a.Run(0, "resume", name, "--suspension-only").Says("approve still waits")
	a.AwaitSteps(name, 2, waiting)
	a.Run(2, "resume", name, "--suspension-only", "--node-field-selector", "displayName=approve").Says("takes no --node-field-selector")

	a.Run(0, "resume", name).Lacks("still waits")
	a.Run(0, "wait", name)
}

func TestAnApprovalIsSetAndResumedOrTurnedDown(t *testing.T) {
	t.Parallel()
	const step = "--node-field-selector=displayName=approve"
	a := harness.Dev(t)
	waiting := func() string {
		name := strings.TrimSpace(a.Run(0, "submit", harness.Path("examples", "approval.yaml"), "-o", "name").Stdout)
		a.AwaitSteps(name, 1, waitsForAPerson)
		return name
	}

	name := waiting()
	a.Run(1, "set", name, "--node-field-selector", "displayName=nobody", "-p", "target=moon")
	a.Run(1, "set", name, step, "-p", "colour=red").Says("colour")
	a.Run(0, "set", name, step, "--output-parameter", "target=production")
	a.AwaitSteps(name, 1, waitsForAPerson)
	a.Run(0, "resume", name, step)
	a.Run(0, "logs", "-f", name).Prints("release: released to production")

	name = waiting()
	a.Run(0, "stop", name, step, "--message", "not on a Friday")
	a.Run(1, "watch", name).Says("Step approve failed", "not on a Friday").Lacks("release")
}

func TestAStuckRunSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	// runSuggestion runs the command that a run proposes, as a person would paste it.
	runSuggestion := func(run *harness.Process, verb, blank string) {
		t.Helper()
		said := run.Await("weir stop")
		found := regexp.MustCompile(`(WEIR_ADDR=\S+) weir (` + verb + ` [^#]+)#`).FindStringSubmatch(said.Stderr)
		if found == nil {
			t.Fatalf("no advice to %s: %s", verb, said)
		}
		s.With(found[1]).Run(0, strings.Fields(strings.Replace(found[2], " N ", " "+blank+" ", 1))...)
	}

	run := s.Start("run", "-driver", "raw_exec", "-n", "team", harness.Path("examples", "approval.yaml"))
	runSuggestion(run, "resume", "")
	if said := run.Wait(0).Prints("released to staging"); strings.Count(said.Stderr, "What you can do") != 1 {
		t.Errorf("the advice is not given once: %s", said)
	}

	run = startRun(s, permits(0)+workflow("", script("main", "echo admitted", takesPermit)))
	runSuggestion(run, "lock set", "1")
	run.Wait(0).Prints("admitted")
}
