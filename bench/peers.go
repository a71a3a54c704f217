package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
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

// temporalServer is a running `temporal server start-dev`.
type temporalServer struct {
	address string
	// ready is how many seconds it took to start serving its namespace.
	ready float64
}

// startTemporal starts a server that listens on loopback only, with its checks for a newer version turned off.
func startTemporal(l *lab.Lab, flags ...string) temporalServer {
	address, httpAddress := lab.FreeAddress(), lab.FreeAddress()
	p := l.Start("env", append([]string{
		"TEMPORAL_VERSION_CHECK_DISABLED=1", "temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1",
		"--port", port(address), "--http-port", port(httpAddress), "--dynamic-config-value", "frontend.enableServerVersionCheck=false",
	}, flags...)...)
	server := newHTTPClient(l, httpAddress)
	return temporalServer{address, l.AwaitReady(p, func() bool { return server.answers("/api/v1/namespaces/default") })}
}

// temporalTasks runs the three loads on Temporal through the worker in bench/temporal, with a new durable server for each round.
func temporalTasks(l *lab.Lab) {
	if !installed("temporal", "Temporal's workloads") {
		return
	}
	worker := filepath.Join(l.Dir(), "worker")
	runProgram(l, "go", "build", "-C", "bench/temporal", "-o", worker)
	peer{name: "Temporal", chain: 100, fanOut: 1000, many: 200, run: func(size load) float64 {
		server := startTemporal(l, "--db-filename", filepath.Join(l.Dir(), "db"), "--sqlite-pragma", "journal_mode=WAL")
		return lab.Must(strconv.ParseFloat(runProgram(l, worker, "-address", server.address, fmt.Sprint("-stages=", size.stages),
			fmt.Sprint("-width=", size.width), fmt.Sprint("-workflows=", size.workflows), fmt.Sprint("-submitters=", submitters)), 64))
	}}.compare(l)
}

// startAgainstTemporal compares how fast the two development servers start.
func startAgainstTemporal(l *lab.Lab) {
	if !installed("temporal", "Temporal's start") {
		return
	}
	times := l.Alternate(func() float64 { return startDefaultDev(l).Ready }, func() float64 { return startTemporal(l).ready })
	l.Report(lab.Figure{
		What: "Start of `agent -dev`, against Temporal", Value: times.Ratio, Unit: "× Temporal's time", AtMost: new(1.0),
		Detail: fmt.Sprintf("%s; Temporal %s, in memory and without its UI", lab.Millis(times.A), lab.Millis(times.B)),
	})
}
