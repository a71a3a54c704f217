package scheduler_test

import (
	"fmt"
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
