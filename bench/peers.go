package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/weirflow/weir/bench/lab"
)

// slowRounds is the most times that a measurement of many seconds is repeated.
const slowRounds = 3

// load is an amount of work: a number of workflows, each of which runs its stages in turn, and each stage width tasks at once.
type load struct{ workflows, stages, width int }

// peer is another system that runs tasks.
type peer struct {
	name string
	// These are the sizes of the three loads. They are smaller than in Weir's own workloads, so that each takes about ten seconds.
	chain, fanOut, many int
	// run returns the seconds that a load takes.
	run func(load) float64
}

// installed reports whether a program is on the PATH. If not, it prints what is skipped.
func installed(program, skipped string) bool {
	_, err := exec.LookPath(program)
	if err != nil {
		fmt.Fprintf(os.Stderr, "bench: skipping %s: %s is not on the PATH\n", skipped, program)
	}
	return err == nil
}

// compare gives a peer and Weir the same loads in turn.
func (p peer) compare(l *lab.Lab) {
	l.Rounds = min(l.Rounds, slowRounds)
	measure := func(chart string, size load, w lab.Workflow) {
		times := l.Alternate(func() float64 { return p.run(size) }, func() float64 {
			a := l.Dev("raw_exec")
			return lab.Timed(func() { lab.Parallel(submitters, size.workflows, func(int) { a.Run(w) }) })
		})
		tasks := float64(size.workflows * w.Tasks)
		l.Report(lab.Figure{
			What: chart + " on " + p.name, Value: times.Ratio, Unit: "× Weir's time", AtLeast: new(1.0),
			Detail: fmt.Sprintf("%.0f tasks; %s a task; Weir %s", tasks, lab.Millis(times.A/tasks), lab.Millis(times.B/tasks)),
			Bars:   []lab.Bar{{Workload: chart, System: p.name, Milliseconds: times.A / tasks * 1000}},
		})
	}
	steps, width := l.Size(p.chain), l.Size(p.fanOut)
	measure(chainName, load{1, steps, 1}, lab.Chain(steps))
	measure(fanOutName, load{1, 1, width}, lab.FanOut(width))
	measure(manyName, load{l.Size(p.many), 1, 1}, lab.OneTask())
}

// port returns the port of an address from lab.FreeAddress.
func port(address string) string { return strings.TrimPrefix(address, "127.0.0.1:") }

// runProgram runs a program to its end and returns its standard output. Its standard error goes to the terminal.
func runProgram(l *lab.Lab, program string, args ...string) string {
	cmd := exec.CommandContext(l.Ctx, program, args...)
	cmd.Stderr = os.Stderr
	return string(bytes.TrimSpace(lab.Must(cmd.Output())))
}
