package invariant_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/invariant"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const workflow = `
metadata: {name: w}
spec:
  entrypoint: main
  activeDeadlineSeconds: 60
  templates:
  - {name: main, parallelism: 1, dag: {tasks: [{name: a, template: task}, {name: b, template: task}]}}
  - {name: task, container: {command: [wait]}}
`

// The steps of that workflow, once a runs and b waits for its slot.
const dag, a, b structs.Seq = 2, 3, 4

func TestCheckFindsEachKindOfBreach(t *testing.T) {
	edit := func(seq structs.Seq, change func(*structs.Step)) func(*state.Draft) {
		return func(d *state.Draft) {
			s := *d.Step(1, seq)
			change(&s)
			d.Put(&s)
		}
	}
	for want, damage := range map[string]func(*state.Draft){
		"unsettled under a step that is Failed": edit(dag, func(s *structs.Step) { s.Phase = structs.PhaseFailed }),
		"above its parallelism":                 edit(dag, func(s *structs.Step) { s.Active = 2 }),
		"nothing of the kind is pending":        edit(dag, func(s *structs.Step) { s.Parallelism = 2 }),
		"runs without a slot":                   edit(a, func(s *structs.Step) { s.BoundarySlot = false }),
		"still holds a slot":                    edit(a, func(s *structs.Step) { s.Phase = structs.PhaseSucceeded }),
		"is not the current one":                edit(a, func(s *structs.Step) { s.Allocation++ }),
		"a queue that it does not wait in":      edit(b, func(s *structs.Step) { s.Waiter = nil }),
		"but no timer":                          func(d *state.Draft) { d.Delete(state.First(state.All[*structs.Timer](d.Reader))) },
		"its allocation is gone":                func(d *state.Draft) { d.Delete(state.First(d.Allocations("n"))) },
		"which has been reset":                  func(d *state.Draft) { d.Put(&structs.Global{Workflow: 1, Name: "g", Step: a}) },
		"counts as replaced":                    func(d *state.Draft) { d.Put(&structs.Global{Workflow: 1, Name: "g", Replaced: true}) },
		"that value is not kept":                edit(a, func(s *structs.Step) { s.Published, s.Outputs = 1, []structs.Parameter{{GlobalName: "g"}} }),
		"which is gone":                         func(d *state.Draft) { d.Put(&structs.Global{Workflow: 7}) },
	} {
		t.Run(want, func(t *testing.T) {
			view := damaged(t, workflow, damage)
			if got := strings.Join(invariant.Check(view).Breaches, "\n"); !strings.Contains(got, want) {
				t.Errorf("the breaches are:\n%s", got)
			}
		})
	}
}

// crowd has two tasks with a GPU each, and a third that waits for one.
const crowd = `
metadata: {name: w}
spec:
  entrypoint: main
  templates:
  - {name: main, steps: [[{name: a, template: task, withSequence: {count: 3}}]]}
  - {name: task, container: {command: [wait], resources: {limits: {gpu: 1}}}}
`

func TestCheckFindsEachBreachOfANode(t *testing.T) {
	node := func(change func(*structs.Node)) func(*state.Draft) {
		return func(d *state.Draft) {
			n := *d.Node("n")
			change(&n)
			d.Put(&n)
		}
	}
	ports := func(each structs.Ports) func(*state.Draft) {
		return func(d *state.Draft) {
			for _, a := range slices.Collect(d.Allocations("n")) {
				changed := *a
				changed.Ports = []structs.Ports{each}
				d.Put(&changed)
			}
		}
	}
	devices := func(indexes ...int) func(*state.Draft) {
		return func(d *state.Draft) {
			first := *state.First(d.Allocations("n"))
			first.Devices = map[string][]int{"gpu": indexes}
			d.Put(&first)
		}
	}
	for want, damage := range map[string]func(*state.Draft){
		"above its capacity of gpu":              node(func(n *structs.Node) { n.Capacity = structs.Resources{"gpu": 1} }),
		"above its 1 tasks":                      node(func(n *structs.Node) { n.MaxTasks = 1 }),
		"that use map[gpu:3]":                    node(func(n *structs.Node) { n.Used = structs.Resources{"gpu": 3} }),
		"could take it":                          node(func(n *structs.Node) { n.Capacity = structs.Resources{"gpu": 3} }),
		"has no use for it":                      node(func(n *structs.Node) { n.Reservation = &structs.Reservation{} }),
		"was lost":                               node(func(n *structs.Node) { n.Status = structs.NodeLost }),
		"nothing is removing it":                 node(func(n *structs.Node) { n.Purging = true }),
		"has no order to stop":                   node(func(n *structs.Node) { n.Draining, n.DrainBy = true, 1 }),
		"gpu 1 of node n is given twice":         devices(1),
		"counts 1 daemons":                       node(func(n *structs.Node) { n.Daemons = 1 }),
		"the port 80 of node n is given twice":   ports(structs.Ports{Scope: "a/", Listens: []string{"80"}}),
		"the port 8080 of a task that it serves": ports(structs.Ports{Scope: "a/", Daemon: true, Listens: []string{"8080"}}),
		"but has the devices []":                 devices(),
		"a drain that is not in force":           func(d *state.Draft) { d.Put(&structs.Timer{At: 1, Node: "n"}) },
		"sends it nothing":                       node(func(n *structs.Node) { n.Receiving = "gone" }),
		"while its own files move":               node(func(n *structs.Node) { n.MoveFiles, n.Move = true, &structs.Move{Stage: structs.MoveCopying} }),
		"nothing is advancing it":                node(func(n *structs.Node) { n.MoveFiles = true }),
		"is not moving its files":                func(d *state.Draft) { d.Put(&structs.Cleanup{Node: "n"}) },
		"tasks that have not ended": func(d *state.Draft) {
			d.Put(&structs.Relocation{Node: "n", UpTo: d.Cluster().LastAllocation, To: "other"})
		},
		"is needless":             func(d *state.Draft) { d.Put(&structs.Relocation{Node: "n", To: "n"}) },
		"is for the unknown node": func(d *state.Draft) { d.Put(&structs.Cleanup{Node: "gone"}) },
	} {
		t.Run(want, func(t *testing.T) {
			view := damaged(t, crowd, damage)
			if got := strings.Join(invariant.Check(view).Breaches, "\n"); !strings.Contains(got, want) {
				t.Errorf("the breaches are:\n%s", got)
			}
		})
	}
}

func damaged(t *testing.T, file string, damage func(*state.Draft)) *state.View {
	world := sim.NewWorld()
	events, err := sim.Load([]byte(file))
	if err == nil {
		_, err = world.Do(append(events, msg.RegisterEvent{Node: structs.Node{ID: "n", Name: "n", Abilities: sim.Able, MaxTasks: 9, Capacity: structs.Resources{"gpu": 2}}})...)
	}
	if err != nil {
		t.Fatal(err)
	}
	store := state.NewStore()
	draft := state.NewDraft(store.View())
	for row := range world.View().Rows() {
		draft.Put(row)
	}
	damage(draft)
	if err := store.Apply(draft.Plan()); err != nil {
		t.Fatal(err)
	}
	return store.View()
}
