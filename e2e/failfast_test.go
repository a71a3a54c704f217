package e2e

import (
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

func TestFailFastWithParallelismClosesEveryLevel(t *testing.T) {
	t.Parallel()
	const calls = "{name: bad, template: bad}, {name: slow, template: slow}, {name: then, template: never}"
	for kind, body := range map[string]string{"steps": "steps: [[" + calls + "]]", "dag": "dag: {tasks: [" + calls + "]}"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			a := harness.Dev(t)
			gate := a.Gate("gate")
			name := a.Submit(workflow("",
				`{name: main, steps: [[{name: inner, template: inner}]]}`, "{name: inner, failFast: true, parallelism: 2, "+body+"}",
				script("bad", "false"), script("slow", "read -r _ < $DIR/gate"), script("never", "echo ran >> $DIR/ledger")))
			a.AwaitSteps(name, 1, func(s api.Step) bool { return s.DisplayName == "bad" && s.Phase == api.Failed })
			a.Run(0, "why", name).Prints("failing", "failFastStrategy")

			gate.Pass(1)
			a.Run(1, "wait", name)
			if slow := a.AssertSettled(name)["slow"]; slow.Phase != api.Succeeded || len(a.Lines("ledger")) > 0 {
				t.Errorf("the sibling is %s, and the ledger has %q", slow.Phase, a.Lines("ledger"))
			}
		})
	}
}

func TestAFailureEndsItsSiblings(t *testing.T) {
	t.Parallel()
	for strategy, hooks := range map[string]int{"Stop": 1, "terminate": 0} {
		t.Run(strategy, func(t *testing.T) {
			t.Parallel()
			a := harness.Dev(t)
			a.Gate("gate")
			fuse := a.Gate("fuse")
			name := a.Submit(workflow("onExit: farewell",
				`{name: main, dag: {tasks: [{name: culprit, template: culprit}, {name: sibling, template: sibling, onExit: hook}, {name: later, template: hook, depends: sibling}]}}`,
				script("culprit", "read -r _ < $DIR/fuse; exit 3"), script("sibling", held),
				script("hook", "echo ran >> $DIR/hooks"), script("farewell", "echo farewell")), "--fail-fast-strategy", strategy)
			pids := a.AwaitLines("pids", 2)
			fuse.Pass(1)

			a.Run(1, "watch", name).Says("Step culprit failed with exit code 3")
			awaitGone(t, pids)
			if sibling := a.AssertSettled(name)["sibling"]; sibling.Phase != api.Failed || !strings.Contains(sibling.Message, "culprit") {
				t.Errorf("the sibling does not name the cause: %+v", sibling)
			}
			a.Run(0, "logs", name).Prints("sibling: held").Prints("farewell")
			if ran := len(a.Lines("hooks")); ran != hooks {
				t.Errorf("%d hooks and later steps ran, want %d", ran, hooks)
			}
		})
	}
}
