package main

import (
	"fmt"
	"slices"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/bench/lab"
	"github.com/weirflow/weir/bench/simulated"
)

// turnover runs short workflows far past the default retention, which is full at 25,000.
func turnover(l *lab.Lab) {
	const nodes, slots, submitters, samples = 8, 16, 64, 20
	total, server := l.Size(100_000), l.Servers(1)[0]
	simulated.Start(l, nodes, slots, server)
	done := 0
	runUpTo := func(n int) {
		lab.Parallel(submitters, n-done, func(int) { server.Run(lab.OneTask()) })
		done = n
	}
	list := func() float64 {
		times := make([]float64, 51)
		for i := range times {
			times[i] = lab.Timed(func() {
				_, _, err := server.API.Workflows(l.Ctx, api.WorkflowListOptions{Page: api.Page{Limit: l.Size(1000)}})
				lab.Check(err)
			})
		}
		return lab.Median(times)
	}

	runUpTo(l.Size(1000))
	early := list()
	var heap, disk []float64
	for i := range samples {
		runUpTo(total * (i + 1) / samples)
		heap, disk = append(heap, server.LiveHeap()), append(disk, server.DiskBytes())
	}
	late := list()

	// Both rise and fall with each snapshot, so the peak of the last quarter is compared with that of the second.
	levels := func(what string, bytes []float64) {
		const mib, quarter = 1 << 20, samples / 4
		before, after := slices.Max(bytes[quarter:2*quarter]), slices.Max(bytes[3*quarter:])
		l.Report(lab.Figure{
			What: what + " after 100,000 workflows", Value: after / before, Unit: "× that after 50,000", AtMost: new(1.1), Simulated: true,
			Detail: fmt.Sprintf("%s MiB against %s", lab.Number(after/mib), lab.Number(before/mib)),
		})
	}
	levels("Live heap", heap)
	levels("Data folder", disk)
	l.Report(lab.Figure{
		What: "List of 1,000 after 100,000 workflows", Value: late / early, Unit: "× that after 1,000", AtMost: new(1.1), Simulated: true,
		Detail: fmt.Sprintf("%s against %s", lab.Millis(late), lab.Millis(early)),
	})
}
