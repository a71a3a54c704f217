package e2e

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

func TestList(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	a.Run(0, "list").Is("").Says("No workflows")
	a.Gate("gate")
	a.Submit(workflow("", script("main", "true")), "--name", "old-good", "-l", "team=a", "--wait")
	a.Run(1, "wait", a.Submit(workflow("", script("main", "false")), "--name", "old-bad", "-l", "team=b"))
	a.Submit(workflow("", script("main", held)), "--name", "busy")
	a.Submit(workflow("", script("main", "true")), "--name", "apart", "-n", "other")

	for flags, want := range map[string]string{
		"":                          "busy old-bad old-good",
		"-A":                        "apart busy old-bad old-good",
		"-n other":                  "apart",
		"--running":                 "busy",
		"-completed":                "old-bad old-good",
		"--status failed,Succeeded": "old-bad old-good",
		"--prefix old-g":            "old-good",
		"-l team,team!=a":           "old-bad",
	} {
		a.Run(0, strings.Fields("list -o name "+flags)...).Is(strings.ReplaceAll(want, " ", "\n") + "\n")
	}
	a.Run(0, "list").Prints("NAME", "STATUS", "old-bad", "Failed", "old-good", "Succeeded", "1/1")
	a.With("WEIR_NAMESPACE=other").Run(0, "get", "@latest", "-o", "name").Is("apart\n")
}

func TestGet(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	name := a.Submit(workflow("arguments: {parameters: [{name: bad, value: '17'}]}", fanOut(100),
		script("item", "[ {{inputs.parameters.i}} != {{workflow.parameters.bad}} ]", takesItem)))
	a.Run(1, "wait", name).Prints(name, "Failed")

	a.Run(0, "get", "@latest").Prints(name, "✖ Failed", "bad=17", "99/100, 1 failed", "✖ each(17:17)", "exit code 1").Lacks("each(16:16)", "[0]")
	a.Run(0, "get", name, "--fold", "0").Prints("each(0:0)", "each(99:99)")
	w := a.Get(name)
	if w.Kind != "Workflow" || len(w.Spec) == 0 || len(w.Status.Nodes) != 102 {
		t.Errorf("got kind %q, %d bytes of spec and %d nodes", w.Kind, len(w.Spec), len(w.Status.Nodes))
	}
	var fromYAML struct{ Status struct{ Progress string } }
	if err := yaml.Unmarshal([]byte(a.Run(0, "get", name, "-o", "yaml").Stdout), &fromYAML); err != nil || fromYAML.Status.Progress != "99/100" {
		t.Errorf("the YAML gives %+v, %v", fromYAML, err)
	}
}

func TestGetSaysWhatAStepWaitsFor(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t, "-max-tasks", "1")
	a.Gate("gate")
	name := a.Submit(workflow("", fanOut(2), script("item", held, takesItem)))
	a.AwaitLines("pids", 2)
	a.Run(0, "get", name).Prints("◷ each(1:1)", "node")
	a.Run(0, "node", "status").Prints("1/1", "raw_exec")
}

func TestWatchAndWaitExitWithTheOutcome(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	gate := a.Gate("gate")
	good := a.Submit(workflow("", script("main", "read -r _ < $DIR/gate")))
	watch, wait := a.Start("watch", "@latest"), a.Start("wait", good)
	watch.Await(good)
	// The watch must stay with the workflow that was the latest when it began.
	bad := a.Submit(workflow("", script("main", "echo why; exit 4")))
	a.Run(1, "watch", bad).Prints("✖ "+bad).Says("exit code 4", "why")
	gate.Pass(1)
	watch.Wait(0).Prints("STEP", "✔ "+good, "Succeeded").Lacks("\x1b")
	wait.Wait(0).Prints(good + " Succeeded")
	a.Run(1, "wait", bad, good).Prints(bad+" Failed", good+" Succeeded")
	a.Run(0, "submit", "submitted.yaml", a.File("submitted.yaml", workflow("", script("main", "true"))), "--watch").Prints("submitted", "submitted", "STEP", "STEP")
}

func TestStopRunsExitHandlersAndTerminateDoesNot(t *testing.T) {
	t.Parallel()
	for verb, want := range map[string]struct{ strategy, handled string }{"stop": {"Stop", "Failed Failed"}, "terminate": {"Terminate", ""}} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			a := harness.Dev(t)
			a.Gate("gate")
			text := workflow("onExit: tidy", script("main", held), script("tidy", "echo {{workflow.status}} >> $DIR/handled"))
			first, second := a.Submit(text), a.Submit(text)
			pids := a.AwaitLines("pids", 4)

			a.Run(1, verb, first, "absent", second).Prints(first, second).Says("absent")
			a.Run(1, "wait", first, second)
			awaitGone(t, pids)
			if status := a.Get(first).Status; status.Phase != api.Failed || status.Message != "Stopped with strategy '"+want.strategy+"'" {
				t.Errorf("ended %s: %s", status.Phase, status.Message)
			}
			if got := strings.Join(a.Lines("handled"), " "); got != want.handled {
				t.Errorf("the exit handlers wrote %q, want %q", got, want.handled)
			}
			a.Run(1, verb, first).Says("finished")
			a.Run(0, "logs", first).Prints("held")
		})
	}
}

func TestDeleteEndsTasksAndWatchers(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	a.Gate("gate")
	name := a.Submit(workflow("", script("main", held)))
	pids := a.AwaitLines("pids", 2)
	watch := a.Start("watch", name)
	watch.Await(name)

	a.Run(0, "delete", name).Is("workflow " + name + " deleted\n")
	watch.Wait(1).Says("was deleted")
	awaitGone(t, pids)
	for _, verb := range []string{"get", "watch", "wait", "logs", "stop", "terminate", "delete"} {
		a.Run(1, verb, name).Is("").Says(name)
	}
}

func TestLogs(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	gate := a.Gate("gate")
	name := a.Submit(workflow("", `{name: main, steps: [[{name: a, template: a}], [{name: b, template: b}]]}`,
		script("a", `echo one; read -r _ < $DIR/gate; printf '\033[1m two\t \n'`), script("b", `echo three >&2; read -r _ < $DIR/gate`)))
	const ofA, ofB = "a: one\na: \x1b[1m two\t \n", "b: three\n"

	all, onlyA, onlyB := a.Start("logs", "-f", name), a.Start("logs", name, "a", "-follow"), a.Start("logs", "-f", name, "b")
	all.Await("a: one\n")
	a.Run(0, "logs", name).Is("a: one\n")
	gate.Pass(1)
	onlyA.Wait(0).Is(ofA)
	onlyB.Await(ofB)
	gate.Pass(1)
	all.Wait(0).Is(ofA + ofB)
	onlyB.Wait(0).Is(ofB)

	a.Run(0, "logs", name, "--tail", "1").Is("a: \x1b[1m two\t \n" + ofB)
	a.Run(0, "logs", name, "--tail", "0").Is("")
	a.Run(0, "logs", name, "b", "--timestamps").Prints("b: 20", "Z three\n")
	a.Run(1, "logs", name, "nobody").Says("nobody")
}
