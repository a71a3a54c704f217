package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/weirflow/weir/bench/lab"
)

// stepCost runs a workflow, and returns how many plans and how many bytes of plans each step took, according to the agent's metrics.
func stepCost(a *lab.Agent, w lab.Workflow) (plans, size float64) {
	plans, size = a.Metric("weir_plan_bytes_count"), a.Metric("weir_plan_bytes_sum")
	a.Run(w)
	return (a.Metric("weir_plan_bytes_count") - plans) / float64(w.Tasks), (a.Metric("weir_plan_bytes_sum") - size) / float64(w.Tasks)
}

// fsyncsPerStep runs a workflow under strace. It returns the calls of fsync and fdatasync a step, in the agent and all its child processes.
func fsyncsPerStep(l *lab.Lab, w lab.Workflow) (calls, plans float64) {
	trace := filepath.Join(l.Dir(), "trace")
	// With -D the agent keeps the process ID that was started. With --seccomp-bpf only the traced calls are slowed.
	l.Wrapper = []string{"strace", "-D", "-f", "--seccomp-bpf", "-qq", "-e", "trace=fsync,fdatasync", "-e", "signal=none", "-o", trace}
	a := l.Dev("raw_exec")
	l.Wrapper = nil
	count := func() int { return bytes.Count(lab.Must(os.ReadFile(trace)), []byte("sync(")) }
	before := count()
	plans, _ = stepCost(a, w)
	return float64(count()-before) / float64(w.Tasks), plans
}

// durability reports how many bytes and fsyncs a step costs. Timings would hide that on a disk whose fsync is cheap.
func durability(l *lab.Lab) {
	traced := installed("strace", "the count of fsyncs")
	measure := func(what string, w lab.Workflow) {
		l.Scope(func() {
			plans, size := stepCost(l.Dev("raw_exec"), w)
			l.Report(lab.Figure{What: "Raft entries of " + what, Value: size, Unit: "bytes a step", Detail: lab.Number(plans) + " entries a step"})
		})
		if traced {
			l.Scope(func() {
				calls, plans := fsyncsPerStep(l, w)
				l.Report(lab.Figure{
					What: "fsyncs of " + what, Value: calls, Unit: "a step",
					Detail: fmt.Sprintf("server, node and supervisor under strace, with %s Raft entries a step", lab.Number(plans)),
				})
			})
		}
	}
	measure("a chain", lab.Chain(l.Size(chainSteps)))
	measure("a fan-out", lab.FanOut(l.Size(fanOutTasks)))
}
