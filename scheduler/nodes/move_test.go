package nodes_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/why"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// fleet is a cluster whose nodes are named by their IDs.
type fleet struct {
	*sim.World
	t *testing.T
}

func newFleet(t *testing.T, names ...string) fleet {
	f := fleet{sim.NewWorld(), t}
	for _, name := range names {
		f.join(name, func(*structs.Node) {})
	}
	return f
}

func (f fleet) do(events ...msg.Event) {
	f.t.Helper()
	do(f.t, f.World, events...)
}

func (f fleet) join(name string, adjust func(*structs.Node)) {
	node := structs.Node{ID: structs.NodeID(name), Name: name, Abilities: sim.Able, MaxTasks: 10}
	adjust(&node)
	f.do(msg.RegisterEvent{Node: node})
}

func (f fleet) submit(name, spec string) {
	events, err := f.Load(fmt.Appendf(nil, "metadata: {name: %s}\nspec: {entrypoint: main, %s}", name, spec))
	if err != nil {
		f.t.Fatal(err)
	}
	f.do(events...)
}

// endTask ends the only task that runs.
func (f fleet) endTask() *structs.Allocation {
	a := f.Allocations()[0]
	f.do(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, StartedAt: f.Now, End: &structs.TaskEnd{At: f.Now, ExitCode: new(0)}}})
	return a
}

// runOn runs a workflow of one task on a node.
func (f fleet) runOn(node, name string) *structs.Allocation {
	f.submit(name, `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [`+
		node+`]}]}]}}}, templates: [{name: main, container: {command: [x]}}]`)
	return f.endTask()
}

func (f fleet) confirmCleanups() {
	for c := state.First(state.All[*structs.Cleanup](f.View().Reader)); c != nil; c = state.First(state.All[*structs.Cleanup](f.View().Reader)) {
		f.do(msg.CleanedEvent{Node: c.Node, Cleanup: c.ID})
	}
}

func (f fleet) move(node string) *structs.Move { return f.View().Node(structs.NodeID(node)).Move }

// expect checks the move of the node "old".
func (f fleet) expect(stage structs.MoveStage, to, problem string) {
	f.t.Helper()
	if m := f.move("old"); m.Stage != stage || m.ToName != to || !strings.Contains(m.Problem, problem) {
		f.t.Fatalf("the move is %+v", m)
	}
}

// report has the receiver of a node's files say that it has them, or why not.
func (f fleet) report(node, failure string) {
	m := f.move(node)
	f.do(msg.MovedEvent{Node: m.To, ID: m.ID, Done: failure == "", Failure: failure})
	f.confirmCleanups()
}

// handOver moves a node's files, undrains it, and returns the move as it ended.
func (f fleet) handOver(from, to string) *structs.Move {
	f.do(msg.DrainEvent{Node: from, Move: true, To: to})
	f.report(from, "")
	move := f.move(from)
	f.do(msg.DrainEvent{Node: from, Undo: true})
	return move
}

func (f fleet) relocations() int {
	return len(slices.Collect(state.All[*structs.Relocation](f.View().Reader)))
}

func deletion(name string) msg.Event {
	return msg.DeleteEvent{WorkflowRef: structs.WorkflowRef{Namespace: "default", Name: name}}
}

func TestFilesAreFoundThroughAnyHistoryOfMoves(t *testing.T) {
	f := newFleet(t, "a", "b", "c")
	var tasks []*structs.Allocation
	expect := func(holders string, rows int) {
		t.Helper()
		var got string
		for _, a := range tasks {
			got += string(f.View().Holder(a.Node, a.ID))
		}
		if got != holders || f.relocations() != rows {
			t.Fatalf("the holders are %s, by %d rows", got, f.relocations())
		}
	}
	tasks = append(tasks, f.runOn("a", "first"))
	f.handOver("a", "b")
	tasks = append(tasks, f.runOn("a", "second"))
	expect("ba", 1)
	f.handOver("a", "c")
	expect("bc", 2)
	f.handOver("b", "a")
	expect("ac", 3)
	f.handOver("c", "a")
	expect("aa", 2)
	f.handOver("a", "b")
	f.do(msg.LeaveEvent{Node: "a"}, msg.PurgeEvent{Node: "a"})
	expect("bb", 2)

	f.do(deletion("first"), deletion("second"))
	for cleanup := range state.All[*structs.Cleanup](f.View().Reader) {
		tasks = slices.DeleteFunc(tasks, func(a *structs.Allocation) bool {
			return cleanup.Node == "b" && slices.Contains(cleanup.Allocations, a.ID)
		})
	}
	f.confirmCleanups()
	f.handOver("b", "c")
	expect("", 1) // Both clean-ups went to the holder, and only the last move still has a row.
}

func TestTheRelocationsAreBounded(t *testing.T) {
	limittest.Lower(t, &limits.Relocations, 2)
	limittest.Edge(t, limits.Relocations, 64, func(over int) error {
		f := newFleet(t, "a", "b", "c", "keeper")
		f.runOn("a", "w")
		for _, name := range []string{"a", "b", "c"}[:2+over] {
			if move := f.handOver(name, "keeper"); move.Stage != structs.MoveDone {
				return errors.New(move.Problem)
			}
		}
		return nil
	})
}

const twoStepsWithAClaim = `nodeSelector: {pool: gpu}, volumeClaimTemplates: [{metadata: {name: work}}], templates: [
  {name: main, steps: [[{name: one, template: task}], [{name: two, template: task}]]},
  {name: task, container: {command: [x], volumeMounts: [{name: work, mountPath: /work}]}}]`

func inPool(n *structs.Node) { n.Labels = map[string]string{"pool": "gpu"} }

func TestATaskFollowsItsClaimToANodeThatSuitsIt(t *testing.T) {
	f := newFleet(t, "plain")
	f.join("old", inPool)
	f.submit("w", twoStepsWithAClaim)
	expectWhy := func(want string, stuck bool) {
		t.Helper()
		if got := why.Explain(f.View(), f.View().Workflow(1)); !strings.Contains(fmt.Sprint(got.Waits), want) || got.Stuck != stuck {
			t.Errorf("why says %+v", got)
		}
	}
	f.do(msg.DrainEvent{Node: "old", Move: true})
	f.expect(structs.MoveWaiting, "", "")
	first := f.endTask()
	f.expect(structs.MoveFailed, "", "no node has the label pool=gpu")
	expectWhy("can run the tasks that wait for the volume claim work", true)

	f.join("first-release", func(n *structs.Node) { inPool(n); n.Abilities, n.Drivers = 0, []string{"exec"} })
	f.expect(structs.MoveFailed, "", "volume claim work")
	f.join("new", inPool)
	f.expect(structs.MoveCopying, "new", "")
	expectWhy("waits for its volume claim work to move from old, which is drained, to new", false)

	f.do(msg.MovedEvent{Node: "plain", ID: f.move("old").ID, Done: true})
	f.expect(structs.MoveCopying, "new", "")
	f.report("old", "")
	f.expect(structs.MoveDone, "new", "")
	if second := f.Allocations()[0]; second.Node != "new" || second.Task.Volumes[0].Claim != first.Task.Volumes[0].Claim {
		t.Errorf("the second task is on %s with %+v", second.Node, second.Task.Volumes)
	}
}

func TestADrainTriesOnlySoManyReceivers(t *testing.T) {
	f := newFleet(t, "old")
	f.do(msg.DrainEvent{Node: "old", Move: true})
	f.expect(structs.MoveImpossible, "", "no other node")
	for i := range limits.MoveReceivers.Max + 1 {
		f.join(fmt.Sprint("n", i), func(*structs.Node) {})
	}
	for i := range limits.MoveReceivers.Max {
		f.expect(structs.MoveCopying, fmt.Sprint("n", i), "")
		f.report("old", "its disk is full")
	}
	f.expect(structs.MoveFailed, "", "the copy to n2 failed: its disk is full")
	f.do(msg.DrainEvent{Node: "old", Move: true})
	f.expect(structs.MoveCopying, "n0", "")
}

func TestAReportThatComesTooLateSwitchesNothing(t *testing.T) {
	for name, events := range map[string][]msg.Event{
		"undrained":        {msg.DrainEvent{Node: "a", Undo: true}},
		"purged":           {msg.LeaveEvent{Node: "a"}, msg.PurgeEvent{Node: "a"}},
		"receiver drained": {msg.DrainEvent{Node: "b", Move: true}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, "a", "b")
			f.do(msg.DrainEvent{Node: "a", Move: true})
			id := f.move("a").ID
			f.do(append(events, msg.MovedEvent{Node: "b", ID: id, Done: true})...)
			if end := state.First(f.View().Cleanups("b")); f.relocations() != 0 || end == nil || *end.Move != (structs.MoveEnd{ID: id, Discard: true}) {
				t.Errorf("there are %d relocations, and the receiver is told %+v", f.relocations(), end)
			}
		})
	}
}

func TestADrainRefusesAReceiverThatCannotBeOne(t *testing.T) {
	f := newFleet(t, "a", "away", "drained")
	f.join("first-release", func(n *structs.Node) { n.Abilities = 0 })
	f.do(msg.LeaveEvent{Node: "away"}, msg.DrainEvent{Node: "drained"})
	for to, want := range map[string]string{"a": "its own files", "away": "is shut down", "drained": "is draining", "first-release": "upgraded", "nobody": "not found"} {
		result, err := f.Pass([]msg.Write{{Event: msg.DrainEvent{Node: "a", Move: true, To: to}}})
		if err != nil || result.Outcomes[0].Err == nil || !strings.Contains(result.Outcomes[0].Err.Message, want) || f.View().Node("a").Draining {
			t.Errorf("%s: got %+v, %v", to, result.Outcomes, err)
		}
	}
}

func TestADrainPrefersAReceiverWithRoom(t *testing.T) {
	type bytes = map[structs.NodeID]int64
	for name, test := range map[string]struct {
		hasClaim   bool
		shortfalls bytes
		want       structs.NodeID
	}{
		"all have room":                 {false, nil, "alike-1"},
		"one has room":                  {false, bytes{"alike-1": 9, "alike-2": 1}, "plain"},
		"none has room":                 {false, bytes{"alike-1": 9, "alike-2": 3, "plain": 5}, "alike-2"},
		"a claim needs a node like its": {true, bytes{"alike-1": 9, "alike-2": 1}, "alike-2"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, "plain")
			f.join("old", inPool)
			if test.hasClaim {
				f.submit("w", strings.Replace(twoStepsWithAClaim, "{name: two, template: task}]]},", "{name: two, template: wait}]]}, {name: wait, suspend: {}},", 1))
				f.endTask()
			}
			f.join("alike-1", inPool)
			f.join("alike-2", inPool)
			f.do(msg.DrainEvent{Node: "old", Move: true, Shortfalls: test.shortfalls})
			m := f.move("old")
			if m.To != test.want || m.Shortfall != test.shortfalls[test.want] {
				t.Fatalf("the move is %+v", m)
			}
			f.do(msg.MovedEvent{Node: m.To, ID: m.ID, Done: true, Shortfall: 77})
			if m := f.move("old"); m.Shortfall != 77 || m.Shortfalls != nil {
				t.Errorf("after the receiver's report, the move is %+v", m)
			}
		})
	}
}
