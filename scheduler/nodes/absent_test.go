package nodes_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// leave has nodes leave, a minute apart.
func (f *fleet) leave(names ...string) {
	for _, name := range names {
		f.Now = f.Now.Add(time.Minute)
		f.do(msg.LeaveEvent{Node: structs.NodeID(name)})
	}
}

func (f fleet) expectNodes(want string) {
	f.t.Helper()
	var names []string
	for node := range state.All[*structs.Node](f.View().Reader) {
		names = append(names, node.Name)
	}
	if got := strings.Join(names, " "); got != want {
		f.t.Fatalf("the nodes are %q, want %q", got, want)
	}
}

func TestTheLongestAbsentNodesGoFirstUnlessTheyHaveSomethingToLose(t *testing.T) {
	limittest.Lower(t, &limits.AbsentNodes, 4)
	f := newFleet(t)
	f.join("laptop", inPool)
	f.submit("claims", twoStepsWithAClaim)
	f.endTask()
	f.refuseTask()
	f.join("busy", func(*structs.Node) {})
	f.leave("laptop")
	f.submit("w", "templates: [{name: main, container: {command: [x]}}]")
	for _, name := range []string{"repair", "z", "y", "x"} {
		f.join(name, func(*structs.Node) {})
	}
	f.do(msg.DrainEvent{Node: "repair"})
	f.leave("busy", "repair", "z", "y")
	f.expectNodes("busy laptop repair x y z")
	f.leave("x")
	f.expectNodes("busy laptop repair x y")
	f.endTask()
	f.expectNodes("laptop repair x y")
}

func TestCleanupsForAbsentNodesDoNotPileUp(t *testing.T) {
	limittest.Lower(t, &limits.PendingCleanups, 2)
	f := newFleet(t, "gone", "here")
	for i := range 3 {
		f.runOn("gone", fmt.Sprint("w", i))
	}
	f.runOn("here", "w3")
	f.leave("gone")
	for i, want := range []int{1, 2, 2, 3} {
		f.do(deletion(fmt.Sprint("w", i)))
		if got := len(slices.Collect(state.All[*structs.Cleanup](f.View().Reader))); got != want {
			t.Fatalf("after deletion %d there are %d clean-ups", i, got)
		}
	}
}

func TestTheKeysOfAPurgedNodeAreForgottenUnlessItReturns(t *testing.T) {
	f := newFleet(t)
	f.PlanRows = 4
	f.UseDisk()
	for _, name := range []string{"dead", "laptop", "stays"} {
		f.join(name, func(n *structs.Node) { n.Labels = map[string]string{"name": name} })
		f.submit(name, fmt.Sprintf(`nodeSelector: {name: %s}, templates: [{name: main, container: {command: [x]},
			outputs: {artifacts: [{name: out, path: /out, s3: {key: %[1]s}}]}}]`, name))
		a := f.Allocations()[0]
		end := &structs.TaskEnd{At: f.Now, ExitCode: new(0), Artifacts: []structs.SavedArtifact{{Artifact: structs.Artifact{Name: "out"}}}}
		f.do(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, StartedAt: f.Now, End: end}}, deletion(name))
	}
	expect := func(after time.Duration, want string) {
		t.Helper()
		for until := f.Now.Add(after); f.WakeAt() != 0 && f.WakeAt() <= until; {
			f.Now = f.WakeAt()
			f.do()
		}
		var keys []string
		for row := range state.All[*structs.KeyedArtifact](f.View().Reader) {
			keys = append(keys, row.Artifact.Key)
		}
		if got := strings.Join(keys, " "); got != want {
			t.Fatalf("the keys are %q, want %q", got, want)
		}
	}
	f.leave("dead", "laptop")
	f.do(msg.PurgeEvent{Node: "dead"}, msg.PurgeEvent{Node: "laptop"})
	expect(7*24*time.Hour, "dead laptop stays")
	f.Now = f.Now.Add(-365 * 24 * time.Hour) // The wait begins again.
	f.do()
	if f.WakeAt() > f.Now.Add(3*24*time.Hour) {
		t.Errorf("the next sweep is %s away", f.WakeAt().Sub(f.Now))
	}
	expect(limits.OrphanAge, "dead laptop stays")
	f.join("laptop", func(*structs.Node) {})
	expect(limits.OrphanAge, "laptop stays")
	if f.WakeAt() != 0 {
		t.Error("the sweeps go on, though every key has its node")
	}
}

func TestANodeThatJoinsAFleetOfAbsentOnesGetsWork(t *testing.T) {
	gone := []string{"a", "b", "c", "d", "e"}
	f := newFleet(t, gone...)
	f.leave(gone...)
	f.submit("claims", twoStepsWithAClaim)
	f.join("new", inPool)
	if placed := f.Allocations(); len(placed) != 1 || placed[0].Node != "new" {
		t.Errorf("the allocations are %v", placed)
	}
}

// BenchmarkAShortTask shows what the absent nodes cost the rest of the cluster.
func BenchmarkAShortTask(b *testing.B) {
	for _, absent := range []int{0, limits.AbsentNodes.Max} {
		b.Run(fmt.Sprint(absent, " absent nodes"), func(b *testing.B) {
			world := sim.NewWorld()
			world.Unchecked = true
			var rows []structs.Row
			for i := range absent + 1 {
				rows = append(rows, &structs.Node{ID: structs.NodeID(fmt.Sprint(i)), Status: structs.NodeLost, Abilities: sim.Able, MaxTasks: 1})
			}
			submit, err := world.Load([]byte("metadata: {generateName: w-}\nspec: {entrypoint: main, templates: [{name: main, container: {command: [x]}}]}"))
			_, registerErr := world.Do(msg.RegisterEvent{Node: *rows[0].(*structs.Node)})
			if err := errors.Join(err, registerErr, world.Edit(rows[1:], nil)); err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				_, err := world.Do(submit...)
				a := world.Allocations()[0]
				end := &structs.TaskEnd{At: world.Now, ExitCode: new(0)}
				_, endErr := world.Do(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, StartedAt: world.Now, End: end}})
				if err := errors.Join(err, endErr); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
