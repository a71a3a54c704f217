package main

import (
	"fmt"

	"github.com/weirflow/weir/bench/lab"
	"github.com/weirflow/weir/bench/simulated"
)

// These are the names and sizes of the workloads that the chart compares. submitters is how many workflows run at a time.
const (
	chainName, chainSteps   = "Chain", 300
	fanOutName, fanOutTasks = "Fan-out", 2000
	manyName, manyWorkflows = "One-task workflows", 500
	submitters              = 16
)

// againstMake reports the time that weir takes for some tasks as a multiple of make's, with a target of at most
// most. chart is the workload's name in the chart, or empty if the chart leaves it out.
func againstMake(l *lab.Lab, what, chart string, most float64, tasks int, chained bool, weir func() float64) {
	times := l.Alternate(weir, func() float64 { return l.Make(tasks, chained) })
	perTask, makePerTask := times.A/float64(tasks), times.B/float64(tasks)
	f := lab.Figure{What: what, Value: times.Ratio, Unit: "× make", AtMost: &most, Detail: fmt.Sprintf("%s a task; make %s", lab.Millis(perTask), lab.Millis(makePerTask))}
	if chart != "" {
		f.Bars = []lab.Bar{{Workload: chart, System: "make -j2", Milliseconds: makePerTask * 1000}, {Workload: chart, System: "Weir", Milliseconds: perTask * 1000}}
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

// growth returns a workload that compares the cost of a step, submission included, at two sizes of one shape of workflow.
func growth(shape string, of func(steps int) lab.Workflow) func(*lab.Lab) {
	return func(l *lab.Lab) {
		perStep := func(steps int) (seconds float64) {
			w := of(l.Size(steps))
			l.Scope(func() { seconds = l.Dev("raw_exec").Run(w) })
			return seconds / float64(w.Tasks)
		}
		// The large run is long enough to average out noise. One small run comes before it and one after.
		before, large, after := perStep(2000), perStep(20_000), perStep(2000)
		small := (before + after) / 2
		l.Report(lab.Figure{
			What: "Cost of a step at 20,000 steps, as " + shape, Value: large / small, Unit: "× that at 2,000", AtMost: new(1.3),
			Detail: fmt.Sprintf("%s against %s", lab.Millis(large), lab.Millis(small)),
		})
	}
}

// schedulerAlone measures the task rate with simulated nodes, so that only scheduling, Raft and the nodes' calls take time.
func schedulerAlone(l *lab.Lab) {
	const slots = 4
	w, makeTasks := lab.FanOut(l.Size(20_000)), l.Size(fanOutTasks)
	rates := l.Alternate(func() float64 {
		server := l.Servers(1)[0]
		simulated.Start(l, l.Size(1000), slots, server)
		return float64(w.Tasks) / server.Run(w)
	}, func() float64 { return float64(makeTasks) / l.Make(makeTasks, false) })
	l.Report(lab.Figure{
		What: "Task rate of one server with 1,000 nodes", Value: rates.Ratio, Unit: "× make", AtLeast: new(2.0), Simulated: true,
		Detail: fmt.Sprintf("%s tasks a second; make %s", lab.Number(rates.A), lab.Number(rates.B)),
	})
}
