package catalog_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

type cluster struct {
	*sim.World
	testing.TB
}

// try returns the refusal of each event, or "" for one that has passed.
func (c cluster) try(events ...msg.Event) (refusals []string) {
	c.Helper()
	outcomes, err := c.Do(events...)
	if err != nil {
		c.Fatal(err)
	}
	for _, outcome := range outcomes {
		refusals = append(refusals, "")
		if outcome.Err != nil {
			refusals[len(refusals)-1] = outcome.Err.Message
		}
	}
	return refusals
}

func (c cluster) passes(events ...msg.Event) {
	c.Helper()
	if refusals := strings.Join(c.try(events...), ""); refusals != "" {
		c.Fatal(refusals)
	}
}

func (c cluster) refuses(limit limits.Limit, event msg.Event) {
	c.Helper()
	before := c.View().Cluster().Index
	if got := c.try(event)[0]; !strings.Contains(got, "exceeds the limit "+limit.Name+" ") || c.View().Cluster().Index != before {
		c.Fatalf("beyond %s: got %q, or a change", limit.Name, got)
	}
}

// sized returns a ConfigMap that counts for so many bytes.
func sized(namespace, name string, bytes int) *structs.ConfigMap {
	row := &structs.ConfigMap{Namespace: namespace, Name: name, Data: map[string]string{"k": ""}}
	_, empty := state.FootprintOf(row)
	row.Data["k"] = strings.Repeat("x", bytes-empty.Bytes)
	return row
}

func applying(rows ...*structs.ConfigMap) msg.ApplyEvent { return msg.ApplyEvent{ConfigMaps: rows} }

func TestEveryKindOfObjectCountsAgainstItsNamespace(t *testing.T) {
	limittest.Lower(t, &limits.NamespaceObjects, 2)
	object := func(kind, text string) func(string, string) msg.Event {
		return func(namespace, name string) msg.Event {
			return msg.ApplyEvent{Objects: []*structs.Object{{Kind: kind, Namespace: namespace, Name: name, JSON: []byte(text)}}}
		}
	}
	for kind, create := range map[string]func(namespace, name string) msg.Event{
		"ConfigMap": func(namespace, name string) msg.Event { return applying(sized(namespace, name, 2000)) },
		"Secret": func(namespace, name string) msg.Event {
			return msg.ApplyEvent{Secrets: []*structs.Secret{{Namespace: namespace, Name: name}}}
		},
		"template": object(spec.KindWorkflowTemplate, "{}"),
		"claim":    object(spec.KindPersistentVolumeClaim, "{}"),
		"cron":     object(spec.KindCronWorkflow, `{"schedules": ["0 0 1 1 *"]}`),
		"semaphore": func(namespace, name string) msg.Event {
			return msg.LimitEvent{Namespace: namespace, Lock: name, Limit: 1}
		},
	} {
		t.Run(kind, func(t *testing.T) {
			c := cluster{sim.NewWorld(), t}
			// All four are in one plan, so each must count those before it.
			refusals := c.try(applying(sized("a", "first", 2000)), create("a", "second"), create("a", "third"), create("b", "third"))
			if refusals[2] == "" || strings.Join(refusals, "") != refusals[2] {
				t.Fatalf("got %q", refusals)
			}
			if err := c.Restore(); err != nil {
				t.Fatal(err)
			}
			c.refuses(limits.NamespaceObjects, create("a", "third"))
			c.passes(create("a", "second"), msg.DeleteConfigMapEvent{Namespace: "a", Name: "first"}, create("a", "third"))
		})
	}
}

func TestAFileThatDoesNotFitStoresAndStartsNothing(t *testing.T) {
	limittest.Lower(t, &limits.NamespaceObjectBytes, 5000)
	c := cluster{sim.NewWorld(), t}
	c.refuses(limits.NamespaceObjectBytes, applying(sized("a", "x", 2000), sized("a", "y", 3001)))
	events, err := c.Load([]byte("metadata: {name: w}\nspec: {entrypoint: main, templates: [{name: main, suspend: {}}]}"))
	if err != nil {
		t.Fatal(err)
	}
	submit := events[0].(msg.SubmitEvent)
	submit.ConfigMaps = []*structs.ConfigMap{sized("a", "x", 5001)}
	c.refuses(limits.NamespaceObjectBytes, submit)
	c.passes(applying(sized("a", "x", 2000), sized("a", "y", 3000)))
}

func TestANamespaceBeyondItsLimitsCanShrinkAndCostsOthersNoMore(t *testing.T) {
	limittest.Lower(t, &limits.NamespaceObjects, 1)
	limittest.Lower(t, &limits.NamespaceObjectBytes, 5000)
	limittest.Lower(t, &limits.ClusterObjectBytes, 10_000)
	c := cluster{sim.NewWorld(), t}
	limit := &structs.ConfigMap{Namespace: "old", Name: "limits", Data: map[string]string{"n": "9"}}
	if err := c.Edit([]structs.Row{sized("old", "x", 20_000), sized("old", "y", 20_000), limit}, nil); err != nil {
		t.Fatal(err)
	}
	c.refuses(limits.NamespaceObjects, applying(sized("old", "z", 2000)))
	c.refuses(limits.NamespaceObjectBytes, applying(sized("old", "x", 20_001)))
	c.refuses(limits.NamespaceObjectBytes, msg.LimitEvent{Namespace: "old", Lock: "old/ConfigMap/limits/m", Limit: 1, Expect: msg.ExpectAbsent})
	c.passes(
		applying(sized("old", "x", 21_000), sized("old", "y", 19_000)), applying(sized("old", "x", 15_000)),
		msg.LimitEvent{Namespace: "old", Lock: "n", Limit: 1000}, msg.DeleteConfigMapEvent{Namespace: "old", Name: "y"},
		applying(sized("new", "x", 5000)), applying(&structs.ConfigMap{Namespace: structs.SystemNamespace, Name: structs.SettingsName}),
	)
}

func TestLargeNamespacesCannotShutOutSmallOnes(t *testing.T) {
	for _, c := range []struct {
		own, shared *limits.Limit
		unit        int
	}{{&limits.NamespaceObjects, &limits.ClusterObjects, 1}, {&limits.NamespaceObjectBytes, &limits.ClusterObjectBytes, 2000}} {
		t.Run(c.shared.Name, func(t *testing.T) {
			limittest.Lower(t, c.own, limits.SmallNamespace*c.unit)
			limittest.Lower(t, c.shared, 8*c.unit)
			w := cluster{sim.NewWorld(), t}
			for i := range 8 {
				w.passes(applying(sized("large", fmt.Sprint(i), 2000)))
			}
			w.refuses(*c.shared, applying(sized("large", "more", 2000)))
			w.passes(applying(sized("small", "x", 2000)))
			w.refuses(*c.shared, applying(sized("small", "more", 2000)))
			w.passes(applying(sized("other", "x", 2000)))
			w.refuses(*c.shared, applying(sized("late", "x", 2000)))
			w.passes(msg.DeleteConfigMapEvent{Namespace: "small", Name: "x"})
			if left := maps.Collect(w.View().Footprints()); len(left) != 2 {
				t.Errorf("the footprints are %v", left)
			}
		})
	}
}

func TestLimitsCannotSwellAConfigMap(t *testing.T) {
	limittest.Lower(t, &limits.ConfigMapBytes, len("a1b1"))
	c := cluster{sim.NewWorld(), t}
	create := func(key string) msg.Event {
		return msg.LimitEvent{Namespace: "a", Lock: "a/ConfigMap/limits/" + key, Limit: 1, Expect: msg.ExpectAbsent}
	}
	c.passes(create("a"), create("b"))
	c.refuses(limits.ConfigMapBytes, create("c"))
}

func BenchmarkApply(b *testing.B) {
	for _, stored := range []int{100, 100_000} {
		b.Run(fmt.Sprint(stored, " objects"), func(b *testing.B) {
			c := cluster{sim.NewWorld(), b}
			c.Unchecked = true
			for namespace := range stored / 100 {
				var rows []*structs.ConfigMap
				for name := range 100 {
					rows = append(rows, sized(fmt.Sprint(namespace), fmt.Sprint(name), 1100))
				}
				c.passes(applying(rows...))
			}
			for i := 0; b.Loop(); i++ {
				c.passes(applying(sized("0", "0", 1200+i%2)))
			}
		})
	}
}
