package nodes_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

const nodeID = "n1"

func do(t *testing.T, world *sim.World, events ...msg.Event) {
	t.Helper()
	if _, err := world.Do(events...); err != nil {
		t.Fatal(err)
	}
}

// crowded returns a cluster whose node runs so many tasks that no plan can deal with them all.
func crowded(t *testing.T) (*sim.World, structs.Node) {
	world := sim.NewWorld()
	world.AfterPlan = func(plan *structs.Plan) error {
		if rows := len(plan.Puts) + len(plan.Deletes); rows > 3*limits.PlanRows {
			return fmt.Errorf("a plan has %d rows", rows)
		}
		return nil
	}
	events, err := world.Load([]byte(`
metadata: {name: w}
spec:
  entrypoint: main
  templates:
  - {name: main, steps: [[{name: a, template: wait, withSequence: {count: 1000}}]]}
  - {name: wait, container: {command: [wait]}}
`))
	if err != nil {
		t.Fatal(err)
	}
	do(t, world, msg.RegisterEvent{Node: structs.Node{ID: nodeID, Name: "one", Abilities: sim.Able, MaxTasks: 1000}})
	do(t, world, events...)
	return world, *world.View().Node(nodeID)
}

func TestANodeThatReturnsDuringASweepKeepsTheRest(t *testing.T) {
	for name, purge := range map[string]bool{"lost": false, "purged": true} {
		t.Run(name, func(t *testing.T) {
			world, node := crowded(t)
			back := msg.RegisterEvent{Node: node}
			for _, a := range world.Allocations() {
				back.Running = append(back.Running, a.ID)
			}
			writes := []msg.Write{{Event: msg.SilenceEvent{Node: nodeID, Registered: node.Registered, For: time.Minute, Lost: !purge}}}
			if purge {
				writes = append(writes, msg.Write{Event: msg.PurgeEvent{Node: "one"}})
			}
			result, err := world.Pass(writes)
			left := len(world.Allocations())
			if err != nil || !result.More || left == 0 || left == node.Tasks {
				t.Fatalf("the first plan left %d tasks: %v", left, err)
			}
			do(t, world, back)
			if now := world.View().Node(nodeID); now.Status != structs.NodeSettling || now.Tasks != left {
				t.Errorf("the node is %s with %d of its %d tasks", now.Status, now.Tasks, left)
			}
		})
	}
}

func TestADrainAndAPurgeGoInBoundedPlans(t *testing.T) {
	world, _ := crowded(t)
	do(t, world, msg.DrainEvent{Node: "one", Deadline: new(time.Duration(0))})
	for _, a := range world.Allocations() {
		if !a.Stop {
			t.Fatalf("step %d was not told to stop", a.Step)
		}
	}
	do(t, world, msg.LeaveEvent{Node: nodeID}, msg.PurgeEvent{Node: "one"})
	if node, h := world.View().Node(nodeID), world.View().WorkflowByName(structs.WorkflowRef{Namespace: sim.Namespace, Name: "w"}); node != nil || !h.Phase.Finished() {
		t.Errorf("the workflow is %s, and the node is %+v", h.Phase, node)
	}
}
