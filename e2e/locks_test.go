package e2e

import (
	"fmt"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

// permits returns a ConfigMap, with its document's end, for the semaphore of takesPermit.
func permits(n int) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: limits}\ndata: {pool: \"%d\"}\n---\n", n)
}

const (
	takesPermit = "synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: pool}}]}"
	pool        = "default/ConfigMap/limits/pool"
)

func TestAPermitIsNotHeldThroughABackoff(t *testing.T) {
	t.Parallel()
	const items = 5
	a := harness.Dev(t)
	name := a.Submit(permits(1) + workflow("", fanOut(items),
		script("item", "false", takesItem, takesPermit, "retryStrategy: {limit: 3, backoff: {duration: 2h}}")))
	a.AwaitSteps(name, items, func(s api.Step) bool { return s.Type == "Pod" && s.Phase == api.Failed })

	a.Run(0, "lock", "list").Is("").Says("No held or awaited locks")
	a.Run(0, "why", name).Prints("backoff", "1h59m from now").Lacks("What you can do")
	a.Run(0, "terminate", name)
	a.Run(1, "wait", name)
	a.AssertSettled(name)
}

func TestALimitTakesEffectAtOnce(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	gate := a.Gate("gate")
	name := a.Submit(permits(0) + workflow("", fanOut(4), script("item", "read -r _ < $DIR/gate", takesItem, takesPermit)))
	a.AwaitSteps(name, 4, func(s api.Step) bool { return s.WaitsFor == "lock" })
	a.Run(0, "lock", "list").Prints(pool, "limit 0, 0 held, 4 waiting (paused)")
	a.Run(0, "why", name).Prints("What you can do", "weir lock set "+pool+" N")

	a.Run(0, "lock", "set", "limits/pool", "1").Is("lock " + pool + " has the limit 1: 1 held, 3 waiting\n")
	a.Run(0, "lock", "list").Prints("holds", name, "each(0:0)", "  1 ", "each(1:1)", "  3 ", "each(3:3)")
	a.Run(0, "configmap", "get", "limits").Prints("pool=1")

	a.Run(0, "apply", a.File("limits.yaml", permits(3)))
	if locks := harness.JSON[[]api.Lock](a.Run(0, "lock", "list", "-o", "json")); len(locks) != 1 || locks[0].Held != 3 || locks[0].Waiting != 1 {
		t.Errorf("after apply: %+v", locks)
	}
	gate.Pass(4)
	a.Run(0, "wait", name)
}

func TestWhyNamesALockCycle(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	gate := a.Gate("gate")
	crossing := func(holds, wants string) string {
		return a.Submit(workflow("synchronization: {mutexes: [{name: "+holds+"}]}",
			`{name: main, steps: [[{name: meet, template: meet}], [{name: cross, template: cross}]]}`,
			script("meet", "echo >> $DIR/met; read -r _ < $DIR/gate"), script("cross", "true", "synchronization: {mutexes: [{name: "+wants+"}]}")))
	}
	first, second := crossing("left", "right"), crossing("right", "left")
	a.AwaitLines("met", 2)
	gate.Pass(2)

	watch := a.Start("watch", first)
	watch.Await("weir stop " + first)
	why := harness.JSON[api.Why](a.Run(0, "why", first, "-o", "json"))
	if !why.Stuck || len(why.Cycles) != 1 {
		t.Errorf("got %+v", why)
	}
	a.Run(0, "stop", second)
	watch.Wait(0).Says(second)
}

func TestADatabaseSemaphoreLastsUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	a.Run(0, "lock", "set", "gpus", "2").Prints("default/Database/gpus")
	a.Run(0, "lock", "list", "-o", "name").Is("default/Database/gpus\n")
	a.Run(0, "lock", "delete", "gpus")
	a.Run(1, "lock", "delete", "gpus").Says("no database semaphore")
}
