package main

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"

	"github.com/weirflow/weir/bench/lab"
)

// slowRounds is the most that a measurement of many seconds is repeated.
const slowRounds = 3

// load is some workflows, each of stages in turn, each stage of some tasks at once.
type load struct{ workflows, stages, width int }

// peer is another system that runs tasks.
type peer struct {
	name string
	// Sizes are smaller than Weir's own, so that each takes about ten seconds.
	chain, fanOut, many int
	// run returns the seconds that a load takes.
	run func(load) float64
}

// installed reports whether a program is on the PATH, and says what is left out if it is not.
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
	one := func(chart string, size load, w lab.Workflow) {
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
	one(chainName, load{1, steps, 1}, lab.Chain(steps))
	one(fanOutName, load{1, 1, width}, lab.FanOut(width))
	one(manyName, load{l.Size(p.many), 1, 1}, lab.OneTask())
}

func port(address string) string {
	_, number, err := net.SplitHostPort(address)
	lab.Check(err)
	return number
}

// output returns what a program prints. Its complaints go to the terminal.
func output(l *lab.Lab, program string, args ...string) string {
	cmd := exec.CommandContext(l.Ctx, program, args...)
	cmd.Stderr = os.Stderr
	return string(bytes.TrimSpace(lab.Must(cmd.Output())))
}
