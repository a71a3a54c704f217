package e2e

import (
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/e2e/harness"
)

func TestATaskOutlivesItsKilledAgent(t *testing.T) {
	t.Parallel()
	for name, endsMeanwhile := range map[string]bool{"still running at the restart": false, "ended while the agent was down": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := harness.Dev(t, "-data-dir", "data")
			gate := a.Gate("gate")
			name := a.Submit(workflow("",
				`{name: main, steps: [[{name: a, template: a}], [{name: b, template: b}], [{name: c, template: c, arguments: {parameters: [{name: i, value: "{{steps.b.outputs.result}}"}]}}]]}`,
				script("a", "echo a >> $DIR/ledger; echo first"),
				script("b", `echo b >> $DIR/ledger; sh -c 'echo $PPID' > $DIR/pids; echo before >&2; read -r _ < $DIR/gate; echo kept`),
				script("c", "echo c {{inputs.parameters.i}} >> $DIR/ledger", takesItem)))
			logs, watch := a.Start("logs", "-f", name), a.Start("watch", name)
			logs.Await("b: before\n")
			watch.Await(name)

			a.Process.Kill()
			a.Run(3, "list")
			if endsMeanwhile {
				gate.Pass(1)
				awaitGone(t, a.Lines("pids"))
			}
			a.Restart()
			gate.Pass(1)

			watch.Wait(0).Prints("Succeeded", "3/3")
			logs.Wait(0).Is("a: first\nb: before\nb: kept\n")
			assertLedger(t, a, "a", "b", "c kept")
		})
	}
}

func TestABusyFanOutRunsEachTaskOnceThroughKills(t *testing.T) {
	t.Parallel()
	const kills, batch = 5, 60
	const items = (kills + 1) * batch
	a := harness.Dev(t, "-data-dir", "data", "-max-tasks", "8")
	gate := a.Gate("gate")
	name := a.Submit(workflow("", fanOut(items), script("item", "echo {{inputs.parameters.i}} >> $DIR/ledger; read -r _ < $DIR/gate", takesItem)))

	// The gate keeps the workflow from outrunning the kills, each of which falls at another depth of a batch.
	for kill := range kills {
		gate.Pass(batch)
		a.AwaitLines("ledger", kill*batch+10+kill*9)
		a.Process.Kill()
		a.Restart()
		a.Run(0, "operator", "check")
	}
	gate.Pass(batch)
	a.Run(0, "wait", name).Prints(strconv.Itoa(items) + "/" + strconv.Itoa(items))

	want := make([]string, items)
	for i := range want {
		want[i] = strconv.Itoa(i)
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(a.Lines("ledger")))); diff != "" {
		t.Errorf("the ledger (-want +got):\n%s", diff)
	}
}

func TestAnAcknowledgedSubmissionSurvivesAKill(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t, "-data-dir", "data")
	name := a.Submit(settings + "---\n" + workflow("", script("main", "echo ran >> $DIR/ledger")))
	a.Process.Kill()
	a.Restart()
	a.Run(0, "wait", name)
	a.Run(0, "configmap", "get", "settings").Prints("colour=red")
	if ran := a.Lines("ledger"); len(ran) != 1 {
		t.Errorf("the task ran %d times", len(ran))
	}
}
