package nodes_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// BenchmarkATaskWithAnImage shows what the nodes' lists of images cost a short task. In a full list, its own image is the last one found.
func BenchmarkATaskWithAnImage(b *testing.B) {
	for _, c := range []struct{ nodes, others int }{{1, 0}, {1, limits.NodeImages.Max - 1}, {1000, 0}, {1000, limits.NodeImages.Max - 1}} {
		b.Run(fmt.Sprintf("%d nodes with %d other images", c.nodes, c.others), func(b *testing.B) {
			world := sim.NewWorld()
			world.Unchecked = true
			images := []structs.ImageKey{structs.KeyOfImage("tool")}
			for i := range c.others {
				images = append(images, structs.KeyOfImage(fmt.Sprint(i)))
			}
			submit, err := world.Load([]byte("metadata: {generateName: w-}\nspec: {entrypoint: main, templates: [{name: main, container: {image: tool, command: [x]}}]}"))
			for i := range c.nodes {
				node := structs.Node{ID: structs.NodeID(fmt.Sprint(i)), Abilities: sim.Able, MaxTasks: 1}
				_, joinErr := world.Do(msg.RegisterEvent{Node: node}, msg.ImagesEvent{Node: node.ID, Added: images})
				err = errors.Join(err, joinErr)
			}
			if err != nil {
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
