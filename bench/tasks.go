package main

import (
	"fmt"

	"github.com/weirflow/weir/bench/lab"
)

// The workloads that the chart compares, and their sizes.
const (
	chainName, chainSteps   = "Chain", 300
	fanOutName, fanOutTasks = "Fan-out", 2000
	manyName, manyWorkflows = "One-task workflows", 500
	submitters              = 16
)

// againstMake reports the time of some tasks as a multiple of make's. chart is the workload that it stands for there, if any.
func againstMake(l *lab.Lab, what, chart string, most float64, tasks int, chained bool, weir func() float64) {
	times := l.Alternate(weir, func() float64 { return l.Make(tasks, chained) })
	each, floor := times.A/float64(tasks), times.B/float64(tasks)
	f := lab.Figure{What: what, Value: times.Ratio, Unit: "× make", AtMost: &most, Detail: fmt.Sprintf("%s a task; make %s", lab.Millis(each), lab.Millis(floor))}
	if chart != "" {
		f.Bars = []lab.Bar{{Workload: chart, System: "make -j2", Milliseconds: floor * 1000}, {Workload: chart, System: "Weir", Milliseconds: each * 1000}}
	}
	l.Report(f)
}

func chain(l *lab.Lab) {
	w := lab.Chain(l.Size(chainSteps))
	againstMake(l, "Chain of 300 steps, one server", chainName, 4, w.Tasks, true, func() float64 { return l.Dev("raw_exec").Run(w) })
}

func replicatedChain(l *lab.Lab) {
	w := lab.Chain(l.Size(chainSteps))
	againstMake(l, "Chain of 300 steps, three servers and a client", "", 7, w.Tasks, true, func() float64 {
		servers := l.Servers(3)
		l.Client("raw_exec", servers...)
		servers[0].Run(lab.OneTask())
		return servers[0].Run(w)
	})
}

func fanOut(l *lab.Lab) {
	w := lab.FanOut(l.Size(fanOutTasks))
	againstMake(l, "Fan-out of 2,000 with `raw_exec`", fanOutName, 2.5, w.Tasks, false, func() float64 { return l.Dev("raw_exec").Run(w) })
}

func isolatedFanOut(l *lab.Lab) {
	w := lab.FanOut(l.Size(fanOutTasks))
	againstMake(l, "Fan-out of 2,000 with `exec`", "", 4, w.Tasks, false, func() float64 { return l.Dev("exec").Run(w) })
}

func many(l *lab.Lab) {
	n := l.Size(manyWorkflows)
	againstMake(l, "500 one-task workflows, 16 at a time", manyName, 6, n, false, func() float64 {
		a := l.Dev("raw_exec")
		return lab.Timed(func() { lab.Parallel(submitters, n, func(int) { a.Run(lab.OneTask()) }) })
	})
}
