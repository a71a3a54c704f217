package scheduler_test

import (
	"slices"
	"testing"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// queuedInFormat1 returns a cluster whose one node has no room yet, and whose tasks wait as format 1 had them: in one queue,
// with no needs. Every other task has an image.
func queuedInFormat1(t *testing.T) (s *story, places []structs.Waiter) {
	s = newStory(t, func(*sim.World) {})
	s.do(msg.RegisterEvent{Node: structs.Node{ID: nodeID, Name: "one", Drivers: []string{"exec"}}})
	s.do(s.load(`
metadata: {name: w}
spec:
  entrypoint: main
  templates:
  - name: main
    steps: [[{name: a, template: task, withSequence: {count: 20}, arguments: {parameters: [{name: image, value: "{{=asInt(item) % 2 == 0 ? 'alpine' : ''}}"}]}}]]
  - {name: task, inputs: {parameters: [{name: image}]}, container: {image: "{{inputs.parameters.image}}", command: [wait]}}
`)...)
	view := s.world.View()
	var puts, deletes []structs.Row
	for waiter := range state.All[*structs.Waiter](view.Reader) {
		place, step := *waiter, *view.Step(waiter.Workflow, waiter.Step)
		place.Queue, step.Waiter = new(structs.Demand).Queue(), &place
		puts, deletes, places = append(puts, &place, &step), append(deletes, waiter), append(places, place)
	}
	if err := s.world.Edit(puts, deletes); err != nil || len(places) != 20 {
		t.Fatalf("%d tasks wait: %v", len(places), err)
	}
	return s, places
}

// wantImagesToWait checks that the tasks with an image still have their places, and that the others have been placed.
func wantImagesToWait(t *testing.T, s *story, places []structs.Waiter) {
	t.Helper()
	for _, a := range s.world.Allocations() {
		if a.Task.Image != "" {
			t.Errorf("%s has an image, and is on a node that runs none", s.nameOf(a))
		}
	}
	waiting := slices.Collect(s.world.View().Waiters((&structs.Demand{Needs: structs.AnyImage}).Queue()))
	if placed := len(s.world.Allocations()); len(waiting) != 10 || placed != 10 {
		t.Errorf("%d tasks wait and %d are placed", len(waiting), placed)
	}
	for _, waiter := range waiting {
		was := *waiter
		was.Queue = places[0].Queue
		if !slices.Contains(places, was) {
			t.Errorf("step %d has lost its place", waiter.Step)
		}
	}
}

var roomy = msg.RegisterEvent{Node: structs.Node{ID: nodeID, Name: "one", Drivers: []string{"exec"}, MaxTasks: 100}}

func TestTasksQueuedInFormat1AreMigratedOverSeveralPlans(t *testing.T) {
	s, places := queuedInFormat1(t)
	cluster := *s.world.View().Cluster()
	cluster.Format = 1
	cluster.Raise(2)
	if err := s.world.Edit([]structs.Row{&cluster}, nil); err != nil {
		t.Fatal(err)
	}
	plans := 0
	s.world.PlanRows = 16
	s.world.AfterPlan = func(*structs.Plan) error {
		plans++
		s.world.NewLeader()
		return nil
	}
	s.do()
	if left := state.First(s.world.View().Waiters(places[0].Queue)); left != nil || plans < 5 || s.world.View().Cluster().Migrating != 0 {
		t.Fatalf("after %d plans, the old queue has %+v", plans, left)
	}
	s.do(roomy)
	wantImagesToWait(t, s, places)
}

func TestATaskThatIsNotYetMigratedTakesNoWrongNode(t *testing.T) {
	s, places := queuedInFormat1(t)
	s.do(roomy)
	wantImagesToWait(t, s, places)
}

func TestDaemonsOfFormat1KeepTheirUsersAndTheirPorts(t *testing.T) {
	const served = `steps: [[{name: db, template: db}], [{name: ask, inline: {container: {command: [wait, "{{steps.db.ip}}"]}}, withItems: [1, 2]}]]}
  - {name: db, daemon: true, container: {command: [wait], ports: [{containerPort: 80}]}`
	for driver, address := range map[string]string{"docker": "172.17.0.2", "exec": "127.0.0.1"} {
		t.Run(driver, func(t *testing.T) {
			s := newStory(t, func(*sim.World) {})
			s.do(s.load(bigWorkflow("w", served))...)
			s.do(s.load(bigWorkflow("rival", served))...)
			daemon := *s.world.Allocations()[0]
			s.do(msg.PauseEvent{Paused: true})
			s.do(msg.ReportEvent{Node: nodeID, Report: structs.AllocationReport{ID: daemon.ID, StartedAt: s.world.Now, Driver: driver, Ready: true, Address: address}})

			view := s.world.View()
			cluster, node, step := *view.Cluster(), *view.Node(nodeID), *view.Step(daemon.Workflow, daemon.Step)
			cluster.Format = 1
			cluster.Raise(2)
			daemon.Needs, daemon.Daemon, daemon.Ports, node.Daemons, node.Ports, step.OwnNetwork = 0, false, nil, 0, nil, false
			puts, deletes := []structs.Row{&cluster, &daemon, &node, &step}, []structs.Row(nil)
			for waiter := range state.All[*structs.Waiter](view.Reader) {
				place, waiting := *waiter, *view.Step(waiter.Workflow, waiter.Step)
				place.Queue, waiting.Waiter = new(structs.Demand).Queue(), &place
				puts, deletes = append(puts, &place, &waiting), append(deletes, waiter)
			}
			if err := s.world.Edit(puts, deletes); err != nil {
				t.Fatal(err)
			}
			s.do()
			if driver == "docker" {
				s.addNodes(2, nil)
			}
			s.do(msg.PauseEvent{})
			users := 0
			for _, a := range s.world.Allocations() {
				if a.Node == nodeID && slices.Contains(a.Near, daemon.Step) {
					users++
				}
			}
			if users != 2 || (driver == "exec" && len(s.world.Allocations()) != 3) {
				t.Errorf("of %d tasks, %d run beside the daemon", len(s.world.Allocations()), users)
			}
		})
	}
}
