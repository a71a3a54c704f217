package client_test

import (
	"os/exec"
	"sync"
	"testing"

	"github.com/weirflow/weir/structs"
)

// BenchmarkTask times a task from its order to its report, with syncs on, beside the floor that os/exec sets.
func BenchmarkTask(b *testing.B) {
	program, err := exec.LookPath("true")
	must(b, err)
	for _, shape := range []struct {
		name  string
		width int
	}{{"chain", 1}, {"fan-out", 128}} {
		b.Run(shape.name+"/os-exec", func(b *testing.B) {
			var workers sync.WaitGroup
			width := min(shape.width, 8)
			for worker := range width {
				workers.Go(func() {
					for i := worker; i < b.N; i += width {
						if err := exec.Command(program).Run(); err != nil {
							b.Error(err)
						}
					}
				})
			}
			workers.Wait()
		})
		for _, driver := range []string{"raw_exec", "exec"} {
			b.Run(shape.name+"/"+driver, func(b *testing.B) {
				n := startNode(b, driver)
				b.ResetTimer()
				for placed := range b.N {
					n.until("there is room", func() bool { return placed-len(n.ended) < shape.width })
					n.place(&structs.Task{Name: "step", Command: []string{program}})
				}
				n.until("all end", func() bool { return len(n.ended) == b.N })
				b.StopTimer()
				for _, report := range n.ended {
					equal(b, "outcome", outcome(report.End), "exit 0")
				}
			})
		}
	}
}
