package scheduler_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// BenchmarkAddresses runs whole workflows with daemons, one report a pass.
func BenchmarkAddresses(b *testing.B) {
	const templates = `}
  - {name: branch, steps: [[{name: db, template: db}], [{name: ask, template: ask, arguments: {parameters: [{name: ip, value: "{{steps.db.ip}}"}]}}]]}
  - {name: db, daemon: true, container: {command: [wait], ports: [{containerPort: 80}]}}
  - {name: ask, inputs: {parameters: [{name: ip}]}, container: {command: [wait, "{{inputs.parameters.ip}}"]}`
	for _, shape := range []struct{ name, steps string }{
		{"no daemon", `[[{name: a, template: ask, withSequence: {count: %d}, arguments: {parameters: [{name: ip, value: "{{workflow.name}}"}]}}]]`},
		{"one daemon", `[[{name: db, template: db}], [{name: a, template: ask, withSequence: {count: %d}, arguments: {parameters: [{name: ip, value: "{{steps.db.ip}}"}]}}]]`},
		{"a daemon each", `[[{name: a, template: branch, withSequence: {count: %d}}]]`},
	} {
		for _, n := range []int{200, 2000} {
			b.Run(fmt.Sprint(shape.name, "/", n), func(b *testing.B) {
				for b.Loop() {
					s := newStory(b, func(w *sim.World) { w.Unchecked = true })
					s.addNodes(4, nil)
					s.do(s.load(bigWorkflow("w", "steps: "+fmt.Sprintf(shape.steps, n)+templates))...)
					for !s.header("w").Phase.Finished() {
						for _, a := range s.world.Allocations() {
							if !a.Daemon || a.Stop {
								s.do(s.end(a, 0, ""))
							} else {
								s.do(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, StartedAt: s.world.Now, Ready: true, Address: "127.0.0.1"}})
							}
						}
					}
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/item")
			})
		}
	}
}

func TestCopiesOfATaskWithPortsShareOneQueue(t *testing.T) {
	s := newStory(t, func(*sim.World) {})
	s.do(s.load(bigWorkflow("w", `steps: [[{name: a, template: branch, withSequence: {count: 20}}]]}
  - {name: branch, steps: [[{name: b, inline: {container: {command: [wait]}, sidecars: [{name: s, command: [wait]}]}}]]`))...)
	if queues := len(slices.Collect(s.world.View().NodeQueueHeads())); queues != 1 {
		t.Errorf("19 copies wait in %d queues", queues)
	}
}

func TestANodesRowDoesNotGrowWithADaemonsUsers(t *testing.T) {
	s := newStory(t, func(*sim.World) {})
	s.do(s.load(bigWorkflow("w", `steps: [[{name: db, template: db}], [{name: a, inline: {container: {command: [wait, "{{steps.db.ip}}"]}}, withSequence: {count: 5}}]]}
  - {name: db, daemon: true, container: {command: [wait], ports: [{containerPort: 80}]}`))...)
	s.do(msg.ReportEvent{Node: nodeID, Report: structs.AllocationReport{ID: s.allocation("db").ID, StartedAt: s.world.Now, Ready: true, Address: "127.0.0.1"}})
	if node := s.world.View().Node(nodeID); node.Tasks != 6 || len(node.Ports) != 2 {
		t.Errorf("%d tasks hold %v", node.Tasks, node.Ports)
	}
}
