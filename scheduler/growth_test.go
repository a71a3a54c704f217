package scheduler_test

import (
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// refusalOf returns the refusal of a write, and requires that a refused write changes nothing.
func refusalOf(t *testing.T, world *sim.World, event msg.Event) error {
	t.Helper()
	before := world.View().Cluster().Index
	outcomes, err := world.Do(event)
	switch {
	case err != nil:
		t.Fatal(err)
	case outcomes[0].Err == nil:
		return nil
	case world.View().Cluster().Index != before:
		t.Error("a refused write has changed the state")
	}
	return outcomes[0].Err
}

func submitWaiting(t *testing.T, world *sim.World, namespace, name string) error {
	events, err := world.Load([]byte("metadata: {name: " + name + ", namespace: " + namespace + "}\nspec: {entrypoint: main, templates: [{name: main, suspend: {}}]}"))
	if err != nil {
		t.Fatal(err)
	}
	return refusalOf(t, world, events[0])
}

func TestManualRetriesAreBounded(t *testing.T) {
	stopped := len("Stopped with strategy 'Stop'")
	for limit, most := range map[*limits.Limit]int{&limits.ManualRetries: 2, &limits.RetryHistoryBytes: 2*stopped + len("p") + 5000} {
		t.Run(limit.Name, func(t *testing.T) {
			limittest.Lower(t, limit, most)
			world, ref := sim.NewWorld(), structs.WorkflowRef{Namespace: "a", Name: "w"}
			world.Retention.Age = 1
			retry := func(parameters ...structs.NamedText) error {
				_ = refusalOf(t, world, msg.ShutdownEvent{WorkflowRef: ref, Strategy: structs.ShutdownStop})
				_ = refusalOf(t, world, msg.CollectEvent{})
				return refusalOf(t, world, msg.RetryEvent{WorkflowRef: structs.WorkflowRef{Namespace: "a", Name: "w", Archived: true}, Parameters: parameters})
			}
			if err := submitWaiting(t, world, "a", "w"); err != nil {
				t.Fatal(err)
			}
			if err := retry(structs.NamedText{Name: "p", Text: strings.Repeat("x", 5000)}); err != nil {
				t.Fatal(err)
			}
			limittest.Edge(t, *limit, 64, func(int) error { return retry() })
		})
	}
}

func TestOnlyANewNamespaceMeetsTheLimitOnNamespaces(t *testing.T) {
	limittest.Lower(t, &limits.Namespaces, 1)
	world := sim.NewWorld()
	limittest.Edge(t, limits.Namespaces, 64, func(over int) error { return submitWaiting(t, world, []string{"a", "b"}[over], "w") })
	if err := submitWaiting(t, world, "a", "more"); err != nil {
		t.Error(err)
	}
}
