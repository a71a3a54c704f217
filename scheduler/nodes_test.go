package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// crowded is a story whose node runs so many tasks that no plan can deal with them all.
func crowded(t *testing.T) (*story, structs.Node) {
	s := newStory(t, func(w *sim.World) {
		w.AfterPlan = func(plan *structs.Plan) error {
			if rows := len(plan.Puts) + len(plan.Deletes); rows > 3*limits.PlanRows {
				return fmt.Errorf("a plan has %d rows", rows)
			}
			return nil
		}
	})
	node := structs.Node{ID: nodeID, Name: "one", Abilities: sim.Able, MaxTasks: 1000}
	s.do(msg.RegisterEvent{Node: node})
	s.do(s.load(bigWorkflow("w", "steps: [[{name: a, template: wait, withSequence: {count: 1000}}]]"))...)
	return s, *s.world.View().Node(nodeID)
}

func TestANodeThatReturnsDuringASweepKeepsTheRest(t *testing.T) {
	for name, purge := range map[string]bool{"lost": false, "purged": true} {
		t.Run(name, func(t *testing.T) {
			s, node := crowded(t)
			back := msg.RegisterEvent{Node: node}
			for _, a := range s.world.Allocations() {
				back.Running = append(back.Running, a.ID)
			}
			writes := []msg.Write{{Event: msg.SilenceEvent{Node: nodeID, Registered: node.Registered, For: time.Minute, Lost: !purge}}}
			if purge {
				writes = append(writes, msg.Write{Event: msg.PurgeEvent{Node: "one"}})
			}
			result, err := s.world.Pass(writes)
			left := len(s.world.Allocations())
			if err != nil || !result.More || left == 0 || left == node.Tasks {
				t.Fatalf("the first plan left %d tasks: %v", left, err)
			}
			s.do(back)
			if now := s.world.View().Node(nodeID); now.Status != structs.NodeSettling || now.Tasks != left {
				t.Errorf("the node is %s with %d of its %d tasks", now.Status, now.Tasks, left)
			}
		})
	}
}

func TestADrainAndAPurgeGoInBoundedPlans(t *testing.T) {
	s, _ := crowded(t)
	s.do(msg.DrainEvent{Node: "one", Deadline: new(time.Duration(0))})
	for _, a := range s.world.Allocations() {
		if !a.Stop {
			t.Fatalf("%s was not told to stop", s.nameOf(a))
		}
	}
	s.do(msg.LeaveEvent{Node: nodeID}, msg.PurgeEvent{Node: "one"})
	if node, h := s.world.View().Node(nodeID), s.header("w"); node != nil || !h.Phase.Finished() {
		t.Errorf("the workflow is %s, and the node is %+v", h.Phase, node)
	}
}
