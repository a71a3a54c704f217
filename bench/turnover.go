package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/bench/lab"
	"github.com/weirflow/weir/bench/simulated"
)

// turnover runs many more short workflows than the default retention keeps, which is 25,000.
func turnover(l *lab.Lab) {
	measureTurnover(l, "workflows", func(a *lab.Agent) func() { return func() { a.Run(lab.OneTask()) } })
}

// keylessTurnover is turnover with submissions as curl sends them. The api package gives each write
// an Idempotency-Key, which the server keeps for a day, and curl does not.
func keylessTurnover(l *lab.Lab) {
	measureTurnover(l, "workflows without an Idempotency-Key", func(a *lab.Agent) func() {
		curl := newHTTPClient(l, a.HTTP)
		return func() {
			var w api.Workflow
			reply, _ := curl.do(http.MethodPost, "/v1/workflows", string(lab.OneTask().File))
			lab.Check(json.Unmarshal(reply, &w))
			lab.Expect(a.Wait(w.Metadata.Name), api.Succeeded, 1, 1)
		}
	})
}

// measureTurnover reports whether a server's heap, disk and list time stop growing. workflows describes them in
// the figures, and runner returns the function that runs one workflow on a server.
func measureTurnover(l *lab.Lab, workflows string, runner func(*lab.Agent) (runOne func())) {
	const nodes, slots, submitters, samples, lists = 8, 16, 64, 20, 201
	start := func() *lab.Agent {
		server := l.Servers(1)[0]
		simulated.Start(l, nodes, slots, server)
		return server
	}
	run := func(server *lab.Agent, n int) {
		runOne := runner(server)
		lab.Parallel(submitters, n, func(int) { runOne() })
	}

	old := start()
	var heap, disk []float64
	for range samples {
		run(old, l.Size(100_000/samples))
		heap, disk = append(heap, old.LiveHeap()), append(disk, old.DiskBytes())
	}

	// A young server and the old one are asked in turn, so that changes in the machine's load affect both.
	young, page := start(), l.Size(1000)
	run(young, page)
	list := func(server *lab.Agent) float64 {
		return lab.Timed(func() {
			_, _, err := server.API.Workflows(l.Ctx, api.WorkflowListOptions{Page: api.Page{Limit: page}})
			lab.Check(err)
		})
	}
	var ofYoung, ofOld []float64
	for range lists {
		ofYoung, ofOld = append(ofYoung, list(young)), append(ofOld, list(old))
	}
	early, late := lab.Median(ofYoung), lab.Median(ofOld)

	// Heap and disk rise and fall with each snapshot, so the peak of the last quarter is compared with that of the second.
	reportGrowth := func(what string, bytes []float64) {
		const mib, quarter = 1 << 20, samples / 4
		before, after := slices.Max(bytes[quarter:2*quarter]), slices.Max(bytes[3*quarter:])
		l.Report(lab.Figure{
			What: what + " after 100,000 " + workflows, Value: after / before, Unit: "× that after 50,000", AtMost: new(1.1), Simulated: true,
			Detail: fmt.Sprintf("peaks of %s MiB in the last quarter and %s in the second", lab.Number(after/mib), lab.Number(before/mib)),
		})
	}
	reportGrowth("Live heap", heap)
	reportGrowth("Data folder", disk)
	l.Report(lab.Figure{
		What: "List of 1,000 after 100,000 " + workflows, Value: late / early, Unit: "× that after 1,000", AtMost: new(1.1), Simulated: true,
		Detail: fmt.Sprintf("%s against %s", lab.Millis(late), lab.Millis(early)),
	})
}
